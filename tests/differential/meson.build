variants_dep = declare_dependency(
  link_with: static_library('variants', 'families.c', 'judge.c', 'operands.c', 'results.c',
                            'variants.c', dependencies: emulator_exec_dep),
  dependencies: emulator_exec_dep)

opcode_results = executable('opcode-results', 'main.c', dependencies: [variants_dep, cudart_dep])

# It runs on the host, and itself starts one program on the GPU and one on the emulator.
unit_tests += {'differential': executable('test-differential', 'test_differential.c',
  c_args: ['-DRK_PROGRAM="@0@"'.format(rk_exe.full_path()),
           '-DRESULTS_PROGRAM="@0@"'.format(opcode_results.full_path()),
           '-DOUTPUT_DIRECTORY="@0@"'.format(meson.current_build_dir())],
  link_depends: opcode_results,
  dependencies: [criterion_dep, cudart_dep])}
