# Programs of their own, since an audit sees more in a process that has one thread.
safety = {}
foreach name : ['random_programs', 'hidden_writes', 'pointer_arithmetic', 'spinning', 'varying']
  safety += {name: executable(name.replace('_', '-'), cu.process(name + '.cu'),
    dependencies: [redundancy_dep, cu_dep, dl_dep, dependency('threads')],
    link_language: 'c')}
endforeach

packed = {'RK_EMULATE_PACKED': '1'}
program_tests += {
  'random-programs': {'command': [safety['random_programs'], 'schemes', '0', '150'], 'on': 'device',
                      'env': packed},
  'shadow-random-programs': {'on': 'device', 'env': packed, 'command': [
    'env', 'RK_WAY=shadow', safety['random_programs'], 'schemes', '0', '150']},
  'copies-random-programs': {'on': 'device', 'env': packed, 'command': [
    'env', 'RK_WAY=copies', safety['random_programs'], 'schemes', '0', '150']},
  'hidden-writes': {'command': [safety['hidden_writes']], 'on': 'device', 'env': packed},
  'hidden-writes-in-captures': {'command': [safety['hidden_writes'], 'captures'], 'on': 'device', 'env': packed},
  'hidden-writes-with-threads': {'command': [safety['hidden_writes'], 'threads'], 'on': 'device', 'env': packed},
  'pointer-arithmetic': {'command': [safety['pointer_arithmetic']], 'on': 'device'},
  'spinning': {'command': [safety['spinning']], 'on': 'device'},
  'safe-under-run': {'command': [files('under_run.sh'), rk_exe, safety['random_programs'], safety['varying']],
                     'on': 'device', 'env': packed},
}
