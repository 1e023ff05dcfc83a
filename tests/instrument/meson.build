instrumented_dep = declare_dependency(
  link_with: static_library('instrumented', 'instrumented.c', dependencies: ptx_dep),
  dependencies: ptx_dep)

samples = []
sample_args = []
foreach name, flag : {'optimized': '-lineinfo', 'debug': '-G'}
  samples += custom_target('instrument-' + name, input: 'kernels.cu', output: name + '.ptx',
    command: [nvcc, nvcc_args, flag, '-arch=compute_75', '-ptx', '@INPUT@', '-o', '@OUTPUT@'])
  sample_args += '-D@0@_PTX="@1@"'.format(name.to_upper(), samples[-1].full_path())
endforeach
device_tests += {'instrument': executable('test-instrument',
  'rig.c', 'test_compiled.c', 'test_guards.c', 'test_models.c', samples,
  c_args: sample_args,
  dependencies: [criterion_dep, cudart_dep, instrumented_dep])}

write_instrumented = executable('write-instrumented', 'write_instrumented.c',
  dependencies: instrumented_dep)
