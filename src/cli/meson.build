cli_sources = files(
  'cli.c',
  'main.c',
)

rk_exe = executable('rk', cli_sources,
  include_directories: internal_inc,
  dependencies: [jansson_dep, dl_dep],
  install: true)
