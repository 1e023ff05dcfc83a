# Finds the CUDA toolkit and says how .cu files are compiled. nvcc is driven directly, because
# Meson's own CUDA support misses header changes and picks architectures that nvcc 13 rejects.

nvcc = find_program(get_option('nvcc'), '/usr/local/cuda/bin/nvcc')

# The toolkit's root is wherever nvcc says it is: the program found may be a link or a wrapper.
cuda_top = ''
foreach line : run_command(nvcc, '--dryrun', '-x', 'cu', '-c', '/dev/null', check: true).stderr().split('\n')
  if line.startswith('#$ TOP=')
    cuda_top = run_command('realpath', line.substring(7), check: true).stdout().strip()
  endif
endforeach

cuda_incdir = ''
cuda_libdir = ''
foreach root : [cuda_top, cuda_top / 'targets' / host_machine.cpu_family() + '-linux',
                cuda_top / 'targets/sbsa-linux', '/usr']
  if cuda_incdir == '' and fs.is_file(root / 'include/cuda_runtime_api.h')
    cuda_incdir = root / 'include'
  endif
  foreach lib : ['lib64', 'lib', 'lib' / host_machine.cpu_family() + '-linux-gnu']
    if cuda_libdir == '' and fs.exists(root / lib / 'libcudart.so')
      cuda_libdir = root / lib
    endif
  endforeach
endforeach
if cuda_incdir == '' or cuda_libdir == ''
  error('no CUDA runtime beside', nvcc.full_path(), '- scripts/quickstart installs a toolkit')
endif

cuda_headers_dep = declare_dependency(compile_args: ['-isystem', cuda_incdir])
cuda_version = cc.get_define('CUDART_VERSION', prefix: '#include <cuda_runtime_api.h>',
                             dependencies: cuda_headers_dep).to_int()
if cuda_version < 12080
  error('CUDA 12.8 or later is needed;', nvcc.full_path(), 'has', cuda_version)
endif
# A RUNPATH, not an RPATH, so that `rk emulate` can put its own libcudart first.
cudart_dep = declare_dependency(
  dependencies: [cuda_headers_dep, cc.find_library('cudart', dirs: cuda_libdir)],
  link_args: ['-Wl,--enable-new-dtags', '-Wl,-rpath,' + cuda_libdir])

cuda_bindirs = [fs.parent(nvcc.full_path()), cuda_top / 'bin', cuda_top / '../../bin']
bin2c = find_program('bin2c', dirs: cuda_bindirs)

# Programs get machine code for this machine's GPU. With no GPU they get PTX alone, which is
# what the emulator runs.
cuda_arch = get_option('gpu_arch')
if cuda_arch == 'auto'
  cuda_arch = ''
  query = find_program('__nvcc_device_query', dirs: cuda_bindirs, required: false)
  if query.found()
    answer = run_command(query, check: false)
    if answer.returncode() == 0
      cuda_arch = answer.stdout().strip().split(',')[0]
    endif
  endif
endif
nvcc_arch_args = cuda_arch == '' ? ['-gencode', 'arch=compute_90,code=compute_90'] : ['-arch=sm_' + cuda_arch]

nvcc_args = ['-std=c++17', '-I' + meson.project_source_root() / 'include',
             '-I' + meson.project_source_root() / 'src', '-I' + meson.project_source_root(),
             '-Xcompiler', '-fPIC,-Wall,-Wextra']
# Host code is optimized and sanitized as the C files are. Kernels are always optimized.
if get_option('optimization') != 'plain'
  nvcc_args += ['-Xcompiler', '-O' + get_option('optimization')]
endif
# But not for threads: nvcc's own launch stubs write a static variable without a lock.
if get_option('b_sanitize') not in ['none', 'thread']
  foreach sanitizer : get_option('b_sanitize').split(',')
    nvcc_args += ['-Xcompiler', '-fsanitize=' + sanitizer]
  endforeach
endif
if get_option('werror')
  nvcc_args += ['-Werror', 'all-warnings', '-Xcompiler', '-Werror']
endif

# executable('x', cu.process('x.cu'), dependencies: cu_dep, link_language: 'c') builds a program
# that uses the shared runtime, so it runs on a GPU and under `rk emulate`.
cu = generator(nvcc,
  output: '@BASENAME@.o',
  depfile: '@BASENAME@.d',
  arguments: nvcc_args + nvcc_arch_args + ['@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
cu_dep = declare_dependency(dependencies: [cudart_dep, m_dep, threads_dep], link_args: '-lstdc++')
