random_kernel_dep = declare_dependency(
  link_with: static_library('random-kernel', 'random_kernel.c'),
  include_directories: '.')

checked_text_dep = declare_dependency(
  link_with: static_library('checked-text', 'checked_text.c',
    c_args: '-DSAMPLES_PTX="@0@"'.format(meson.current_source_dir() / 'samples.ptx'),
    dependencies: ptx_dep),
  dependencies: ptx_dep)

device_tests += {'checks': executable('test-checks',
  'launch.c', 'test_faults.c', 'test_random.c', 'test_text.c',
  dependencies: [criterion_dep, cudart_dep, checked_text_dep, random_kernel_dep])}

write_checked = executable('write-checked', 'write_checked.c',
  dependencies: [checked_text_dep, random_kernel_dep])
program_tests += {'checks-in-machine-code': {'on': 'host', 'command': [
  files('machine_code.sh'), write_checked, nvcc.full_path()]}}
