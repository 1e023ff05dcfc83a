interpreter_bench_ptx = custom_target('interpreter-kernels',
  input: 'kernels.cu',
  output: 'kernels.ptx',
  command: [nvcc, nvcc_args, '-arch=compute_90', '-ptx', '@INPUT@', '-o', '@OUTPUT@'])

interpreter_bench = executable('bench-interpreter',
  'main.c', meson.project_source_root() / 'tests/emulator/exec/plain_host.c', interpreter_bench_ptx,
  c_args: '-DKERNELS_PTX="@0@"'.format(interpreter_bench_ptx.full_path()),
  dependencies: emulator_exec_dep)
benchmark('interpreter', interpreter_bench)
