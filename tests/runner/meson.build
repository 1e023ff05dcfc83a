program_tests += {
  'runner': {
    'command': [files('check_runner.sh'),
                executable('misbehaving', 'misbehaving.c', dependencies: criterion_dep)],
    'on': 'host',
  },
}
