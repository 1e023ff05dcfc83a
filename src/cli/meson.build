cli_sources = files(
  '../base/demangle.c',
  'analysis.c',
  'analyze.c',
  'cli.c',
  'emulate.c',
  'main.c',
) + emulator_settings_sources

# rk finds the emulator by its path from rk's own directory, in the build tree and once installed.
cli_args = []
foreach place : [['BUILT', meson.current_build_dir(), emulator_build_dir],
                 ['INSTALLED', get_option('prefix') / get_option('bindir'),
                  get_option('prefix') / emulator_install_dir]]
  cli_args += '-DRK_EMULATOR_FROM_@0@_RK="@1@"'.format(place[0],
    run_command('realpath', '-m', '--relative-to', place[1], place[2], check: true).stdout().strip())
endforeach

rk_exe = executable('rk', cli_sources,
  include_directories: internal_inc,
  dependencies: [jansson_dep, dl_dep, threads_dep, ptx_dep],
  c_args: cli_args,
  link_depends: emulator_libraries,  # So that whatever builds rk can emulate.
  install: true)
