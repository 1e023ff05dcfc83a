unit_tests += {'runtime': executable('test-runtime', 'test_judge.c', 'test_plan.c', 'test_sampler.c',
  dependencies: [criterion_dep, core_dep])}
