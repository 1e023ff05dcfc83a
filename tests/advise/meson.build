unit_tests += {'advise-choice': executable('test-advise-choice', 'test_choose.c', advise_logic_sources,
  dependencies: [criterion_dep, core_dep, m_dep])}
