
quickstart = executable('quickstart', cu.process('quickstart.cu'),
  dependencies: [redundancy_dep, cu_dep, dl_dep], link_language: 'c')
program_tests += {'quickstart': {'command': [quickstart], 'on': 'device'}}
