device_tests += {'woven': executable('test-woven',
  cu.process('test_woven.cu', extra_args: criterion_nvcc_args), 'stand_in.c',
  link_whole: support_lib,
  dependencies: [criterion_dep, core_dep, cu_dep],
  link_language: 'c')}
