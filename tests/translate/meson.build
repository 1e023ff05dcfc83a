unit_tests += {'translate': executable('test-translate', 'test_syntax.c', translate_sources,
  dependencies: [core_dep, criterion_dep])}

translated = {}
foreach name : ['launches', 'careless']
  translated += {name: redundant_cu.process(name + '.cu', extra_args: criterion_nvcc_args)}
endforeach

# A pragma cannot plant a fault, so planting.c stands between translated code and the library.
planting = static_library('planting', 'planting.c', dependencies: redundancy_dep)
planting_dep = declare_dependency(link_whole: planting, link_args: '-Wl,--wrap=rk_pragma_launch',
                                  dependencies: [redundancy_dep, cu_dep])

device_tests += {'translated': executable('test-translated', translated['launches'],
  dependencies: [planting_dep, criterion_dep], link_language: 'c')}
program_tests += {'rk-translate': {
  'command': [files('check_translate.sh'), rk_exe, nvcc.full_path(), meson.project_source_root() / 'include',
              executable('careless', translated['careless'], dependencies: planting_dep, link_language: 'c')],
  'on': 'device'}}
