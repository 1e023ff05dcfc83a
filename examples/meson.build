quickstart = executable('quickstart', cu.process('quickstart.cu'),
  dependencies: [redundancy_dep, cu_dep, dl_dep], link_language: 'c')
program_tests += {'quickstart': {'command': [quickstart], 'on': 'device'}}

# Each example checks its own result, so each is also a test.
examples = {'from_c': ['from_c.c', cu.process('from_c_kernel.cu')]}
foreach name : ['launch', 'ske', 'signature', 'region', 'graph']
  examples += {name: cu.process(name + '.cu')}
endforeach
foreach name, sources : examples
  example = executable(name, sources, dependencies: [redundancy_dep, cu_dep], link_language: 'c')
  program_tests += {'example-' + name: {'command': [example], 'on': 'device'}}
endforeach

subdir('mpi')
subdir('pragma')
subdir('training')
