# The interpreter alone, under a plain host instead of the emulated driver.
interpreter_fixture_dep = declare_dependency(
  link_with: static_library('interpreter-fixture', 'fixture.c', 'plain_host.c',
                            dependencies: [criterion_dep, emulator_exec_dep]),
  dependencies: [criterion_dep, emulator_exec_dep])

unit_tests += {'interpreter': executable('test-interpreter',
  'test_flow.c', 'test_formats.c', 'test_machine.c', 'test_opcodes.c', 'test_variants.c',
  dependencies: [interpreter_fixture_dep, variants_dep])}

foreach name, flags : {'optimized': [], 'debug': ['-G']}
  kernels_ptx = custom_target('interpreter-kernels-' + name,
    input: 'kernels.cu',
    output: name + '.ptx',
    command: [nvcc, nvcc_args, flags, '-arch=compute_90', '-ptx', '@INPUT@', '-o', '@OUTPUT@'])
  unit_tests += {'interpreter-' + name: executable('test-interpreter-' + name,
    'test_kernels.c', kernels_ptx,
    c_args: '-DKERNELS_PTX="@0@"'.format(kernels_ptx.full_path()),
    dependencies: interpreter_fixture_dep)}
endforeach

program_tests += {'cub-algorithms': {'on': 'device', 'command': [
  executable('cub-algorithms', cu.process('cub_algorithms.cu'), dependencies: cu_dep, link_language: 'c')]}}
