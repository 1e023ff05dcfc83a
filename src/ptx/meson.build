ptx_sources = files(
  'arena.c',
  'cfg.c',
  'edit.c',
  'elf_file.c',
  'fatbin.c',
  'lex.c',
  'liveness.c',
  'mapped_file.c',
  'module.c',
  'parse.c',
  'parse_body.c',
  'parse_constant.c',
  'parse_var.c',
  'print.c',
  'provenance/access.c',
  'provenance/calls.c',
  'provenance/features.c',
  'provenance/memory.c',
  'provenance/origins.c',
  'provenance/range.c',
  'provenance/step.c',
  'provenance/trace.c',
  'provenance/value.c',
  'scope.c',
  'vocabulary.c',
)

ptx_lib = static_library('rkptx', ptx_sources,
  include_directories: internal_inc,
  dependencies: [zstd_dep, lz4_dep],
  gnu_symbol_visibility: 'hidden',
  pic: true)

ptx_dep = declare_dependency(
  link_with: ptx_lib,
  include_directories: internal_inc,
  dependencies: [zstd_dep, lz4_dep])
