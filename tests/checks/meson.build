random_kernel_dep = declare_dependency(
  link_with: static_library('random-kernel', 'random_kernel.c'),
  include_directories: '.')

checked_text_dep = declare_dependency(
  link_with: static_library('checked-text', 'checked_text.c',
    c_args: '-DSAMPLES_PTX="@0@"'.format(meson.current_source_dir() / 'samples.ptx'),
    dependencies: ptx_dep),
  dependencies: ptx_dep)

device_tests += {'checks': executable('test-checks',
  'launch.c', 'test_faults.c', 'test_text.c',
  dependencies: [criterion_dep, cudart_dep, checked_text_dep, random_kernel_dep])}

fusable_builds = []
foreach build, flags : {'usual': ['-Xptxas', '-O1,--fmad=true'], 'debug': ['-G'],
                        'unoptimised': ['-Xptxas', '-O0'], 'unfused': ['-Xptxas', '-v,--fmad=false']}
  fusable_builds += custom_target(input: 'fusable.cu', output: 'fusable-@0@.fatbin'.format(build),
    command: [nvcc, '-fatbin', '-arch=compute_80', flags, '@INPUT@', '-o', '@OUTPUT@'])
endforeach

# These link the library's core, to give it kernels as text.
device_tests += {'exact': executable('test-exact',
  'test_fusing.c', 'test_random.c', 'test_roll_call.c', 'test_vacant.c', 'text_kernel.c', '../partial/fixture.c',
  c_args: ['-DNVCC="@0@"'.format(nvcc.full_path()),
           '-DBUILD_DIR="@0@"'.format(meson.current_build_dir())],
  link_depends: fusable_builds,
  dependencies: [criterion_dep, core_dep, random_kernel_dep])}

write_checked = executable('write-checked', 'write_checked.c',
  dependencies: [checked_text_dep, random_kernel_dep])
program_tests += {'checks-in-machine-code': {'on': 'host', 'command': [
  files('machine_code.sh'), write_checked, nvcc.full_path()]}}
