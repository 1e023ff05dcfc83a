# Each directory adds {name: Criterion executable} to one of these:
#   unit_tests      need no device
#   device_tests    run on the GPU if there is one, else on the emulator
#   emulator_tests  concern the emulator, or need what only it can do; always run on it
criterion_dep = dependency('criterion', required: get_option('tests'))
if not criterion_dep.found() or not jansson_dep.found()
  subdir_done()
endif

unit_tests = {}
device_tests = {}
emulator_tests = {}

subdir('ptx')
subdir('runtime')
if is_variable('runtime_support_sources')
  subdir('settings')
endif
subdir('emulator')
subdir('integration')
subdir('apps')
subdir('cli')
