# These link the library's core, since a profile is made up from what it knows of a launch.
partial_fixture = files('fixture.c')
unit_tests += {'thread-profile': executable('test-thread-profile', 'test_profile.c', partial_fixture,
  dependencies: [criterion_dep, core_dep])}
device_tests += {'partial': executable('test-partial',
  cu.process('test_schemes.cu', extra_args: criterion_nvcc_args), 'test_random.c', partial_fixture,
  '../checks/text_kernel.c',
  link_whole: support_lib,
  link_with: apps_lib,
  dependencies: [criterion_dep, core_dep, cu_dep, random_kernel_dep],
  link_language: 'c')}

partial_subject = executable('partial-subject', cu.process('subject.cu'), dependencies: cu_dep,
                             link_language: 'c')
print_variant = executable('print-variant', 'print_variant.c', dependencies: each_kernel_dep)
program_tests += {
  'partial-campaign': {'on': 'host', 'command': [files('campaign.sh'), rk_exe, partial_subject]},
  'partial-machine-code': {'on': 'host', 'command': [files('machine_code.sh'), print_variant,
                                                     nvcc.full_path(), rk_app]},
}
