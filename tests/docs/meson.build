program_tests += {
  'manual-code': {'on': 'host', 'command': [files('compile.sh'), nvcc.full_path()]},
  'manual-references': {'on': 'host', 'command': [files('references.sh'), rk_exe]},
}
