instrumented_dep = declare_dependency(
  link_with: static_library('instrumented', 'instrumented.c', dependencies: ptx_dep),
  dependencies: ptx_dep)

write_instrumented = executable('write-instrumented', 'write_instrumented.c',
  dependencies: instrumented_dep)
