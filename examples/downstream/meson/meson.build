# A Meson project of its own, which finds an installed libredundancy through pkg-config:
#     meson setup build && meson compile -C build && build/example
# If none is installed, a copy in subprojects/redundancy is built along with it.
project('example', 'c', default_options: ['c_std=c11'])

redundancy = dependency('redundancy')

# Older releases of Meson choose architectures that newer ones of nvcc reject, so call it directly.
nvcc = generator(find_program('nvcc', '/usr/local/cuda/bin/nvcc'),
  output: '@BASENAME@.o',
  arguments: ['-Xcompiler', '-fPIC', '-c', '@INPUT@', '-o', '@OUTPUT@'])

executable('example', '../../from_c.c', nvcc.process('../../from_c_kernel.cu'),
  dependencies: redundancy, link_args: '-lstdc++', install: true)
