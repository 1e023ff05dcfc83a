# The kernels are compiled to a fatbin and embedded as a C array, which keeps libstdc++ and nvcc's
# registration code out of the library. GPUs newer than the machine code compile the PTX.
kernel_archs = ['-gencode', 'arch=compute_75,code=[sm_75,compute_75]']
foreach arch : ['80', '90']
  kernel_archs += ['-gencode', 'arch=compute_@0@,code=sm_@0@'.format(arch)]
endforeach

kernels_fatbin = custom_target('kernels.fatbin',
  input: 'kernels.cu',
  output: 'kernels.fatbin',
  depfile: 'kernels.d',
  command: [nvcc, nvcc_args, kernel_archs, '-fatbin', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'])

kernels_image = custom_target('image.c',
  input: kernels_fatbin,
  output: 'image.c',
  capture: true,
  command: [bin2c, '--const', '--type', 'longlong', '--name', 'rk_kernels_image', '@INPUT@'])
