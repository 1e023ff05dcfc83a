device_tests += {'signature': executable('test-signature',
  cu.process('test_board.cu', 'test_helpers.cu', 'test_launches.cu', extra_args: criterion_nvcc_args),
  link_whole: support_lib,
  dependencies: [integration_deps, apps_dep],
  link_language: 'c')}
