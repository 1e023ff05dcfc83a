if not jansson_dep.found()
  subdir_done()
endif

# Translates and compiles in one step, since older Meson cannot feed one generator to another.
# The translation lies in the build directory, so nvcc is told where the source's headers are.
redundant_cu = generator(find_program('sh'),
  output: '@BASENAME@.o',
  depfile: '@BASENAME@.d',
  depends: rk_exe,
  arguments: ['-c', '"$0" translate "$1" -o "$2" && cu=$2 && shift 2 && "$@" "$cu"',
              rk_exe.full_path(), '@INPUT@', '@OUTPUT@.cu',
              nvcc.full_path()] + nvcc_args + nvcc_arch_args +
             ['-I@CURRENT_SOURCE_DIR@', '@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@', '-c', '-o', '@OUTPUT@'])

pragma_example = executable('pragma', redundant_cu.process('pragma.cu'),
  dependencies: [redundancy_dep, cu_dep], link_language: 'c')
program_tests += {'example-pragma': {'command': [pragma_example], 'on': 'device'}}
