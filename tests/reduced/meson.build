unit_tests += {'reduced-rules': executable('test-reduced-rules', 'test_rules.c',
  dependencies: [core_dep, criterion_dep])}

device_tests += {'reduced': executable('test-reduced', 'test_from_c.c',
  cu.process('c_kernels.cu', 'test_applications.cu', 'test_arguments.cu', 'test_detection.cu',
             'test_engine.cu', extra_args: criterion_nvcc_args),
  include_directories: internal_inc,
  dependencies: [apps_dep, criterion_dep],
  link_language: 'c')}
