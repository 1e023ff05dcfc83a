subdir('code')

# Machine code alone. The emulator runs the source that -lineinfo leaves in it.
closed_arch = cuda_arch == '' ? '90' : cuda_arch
closed_objects = []
foreach name : ['closed', 'closed_graphs', 'closed_pointers', 'closed_random', 'closed_streams', 'closed_varying']
  closed_objects += custom_target(name + '.o',
    input: name + '.cu',
    output: name + '.o',
    depfile: name + '.d',
    command: [nvcc, nvcc_args, '-gencode', 'arch=compute_@0@,code=sm_@0@'.format(closed_arch), '-lineinfo',
              '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
endforeach
closed = executable('closed', closed_objects, dependencies: [cu_dep, dl_dep, dependency('threads')],
  link_language: 'c')

window_suites = {}
foreach name : ['windows', 'faults']
  window_suites += {name: executable('test-window-' + name, 'test_@0@.c'.format(name), '../run/fixture.c',
    c_args: ['-DBUILD_ROOT="@0@"'.format(meson.project_build_root()),
             '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())],
    include_directories: internal_inc,
    link_depends: [closed, run_programs],
    dependencies: [criterion_dep, jansson_dep, dl_dep])}
endforeach
device_tests += {'windows': window_suites['windows']}
emulator_tests += {'window-faults': window_suites['faults']}
unit_tests += {'window-rules': executable('test-window-rules', 'test_rules.c',
  '../../src/preload/windows/budget.c', '../../src/preload/windows/handover.c',
  link_with: window_lib,
  dependencies: [criterion_dep, core_dep])}
