# These need ptx_dep, threads_dep and dl_dep.
module_sources = files(
  'catalog.c',
  'image.c',
  'spinners.c',
  'traits.c',
)

# These also need src/device.
variant_sources = files(
  'exact.c',
  'extents.c',
  'rewrite.c',
  'variant.c',
)
