subdir('code')

# A decoy needs an instruction that GPUs have had since 9.0.
decoy_codes = ['compute_90']
foreach code : kernel_codes
  if code.startswith('sm_') and code.substring(3).to_int() >= 90
    decoy_codes += code
  endif
endforeach
decoy_archs = ['-gencode', 'arch=compute_90,code=[@0@]'.format(','.join(decoy_codes))]

window_images = []
foreach name, archs : {'pages': kernel_archs, 'decoy': decoy_archs}
  fatbin = custom_target(name + '.fatbin',
    input: name + '.cu',
    output: name + '.fatbin',
    depfile: name + '.d',
    command: [nvcc, nvcc_args, archs, '-fatbin', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'])
  window_images += custom_target(name + '_image.c',
    input: fatbin,
    output: name + '_image.c',
    capture: true,
    command: [bin2c, '--const', '--type', 'longlong', '--name', 'rk_@0@_image'.format(name), '@INPUT@'])
endforeach

window_lib = static_library('rkwindow',
  'blame.c', 'carry.c', 'check.c', 'checkpoint.c', 'locate.c', 'pager.c', 'plant.c', 'recording.c', 'replay.c',
  'runs.c', 'shift.c', 'slots.c', 'window.c', machine_code_sources, window_images,
  include_directories: internal_inc,
  link_with: core_lib,
  dependencies: [cuda_headers_dep, zstd_dep, lz4_dep],
  gnu_symbol_visibility: 'hidden',
  pic: true)
