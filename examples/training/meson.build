training_source = files('../training.cu')

training_plain = executable('training-plain', cu.process(training_source),
  dependencies: [redundancy_dep, cu_dep], link_language: 'c')
program_tests += {'training-plain': {'command': [training_plain], 'on': 'device'}}

# cuBLAS cannot be emulated, so this runs as it is, and skips itself where there is no GPU.
cublas_dep = cc.find_library('cublas', dirs: cuda_libdir, required: false)
if cublas_dep.found() and fs.is_file(cuda_incdir / 'cublas_v2.h')
  training_command = [executable('training', cu.process(training_source, extra_args: '-DUSE_CUBLAS'),
    dependencies: [redundancy_dep, cu_dep, cublas_dep], link_language: 'c')]
else
  training_command = ['sh', '-c', 'echo "cuBLAS was not found"; exit 77']
endif
program_tests += {'training-cublas': {'command': training_command, 'on': 'host'}}
