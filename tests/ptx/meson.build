ptx_test_args = ['-DSOURCE_DIR="@0@"'.format(meson.current_source_dir()),
                 '-DBUILD_DIR="@0@"'.format(meson.current_build_dir())]

ptx_samples_dir = meson.current_build_dir()
ptx_samples = []
foreach source : ['pointers', 'features']
  foreach build, flags : {'90': ['-arch=compute_90', '-lineinfo'], '100': ['-arch=compute_100'],
                          'debug': ['-arch=compute_90', '-G']}
    ptx_samples += custom_target(input: 'kernels' / source + '.cu',
      output: '@0@-@1@.ptx'.format(source, build),
      command: [nvcc, '-std=c++17', '-ptx', flags, '@INPUT@', '-o', '@OUTPUT@'])
  endforeach
endforeach

architectures_sample = custom_target(input: 'kernels/namesake.cu', output: 'architectures.fatbin',
  command: [nvcc, '-fatbin', '-gencode', 'arch=compute_75,code=compute_75',
            '-gencode', 'arch=compute_80,code=[compute_80,sm_80]',
            '-gencode', 'arch=compute_90a,code=compute_90a', '@INPUT@', '-o', '@OUTPUT@'])

unit_tests += {'ptx': executable('test-ptx',
  'summary.c', 'test_fatbin.c', 'test_flow.c', 'test_kernels.c', 'test_parser.c',
  c_args: ptx_test_args,
  dependencies: [criterion_dep, ptx_dep],
  link_depends: [ptx_samples, architectures_sample])}

# Objects whose static kernels share a name. The last has machine code alone.
namesakes = {}
foreach name, how : {'first': ['first', 'compute_90'], 'second': ['second', 'compute_90'],
                     'third': ['third', 'compute_90'], 'no-ptx': ['third', 'sm_90']}
  namesakes += {name: custom_target(input: 'kernels/namesake.cu', output: 'namesake-@0@.o'.format(name),
    command: [nvcc, '-Xcompiler', '-fPIC', '-DWRITTEN=' + how[0], '-gencode', 'arch=compute_90,code=' + how[1],
              '-c', '@INPUT@', '-o', '@OUTPUT@'])}
endforeach
namesake_libraries = {}
foreach name, how : {'linked': [[namesakes['third']], []],
                     'stripped': [[namesakes['first'], namesakes['second']], ['-s', '-Wl,-Bsymbolic']],
                     'mixed': [[namesakes['second'], namesakes['no-ptx']], ['-Wl,-Bsymbolic']]}
  namesake_libraries += {name: shared_library('namesakes-' + name, how[0],
    link_args: how[1], link_language: 'c', dependencies: cu_dep)}
endforeach

foreach name, how : {'traits': [[], []], 'traits-fixed': [['-fno-pie'], ['-no-pie']]}
  unit_tests += {name: executable('test-' + name,
    'test_traits.c', module_sources, namesakes['first'], namesakes['second'],
    c_args: ptx_test_args + how[0],
    link_args: how[1],
    pie: name == 'traits',
    link_with: namesake_libraries['linked'],
    link_depends: [namesake_libraries['stripped'], namesake_libraries['mixed']],
    dependencies: [criterion_dep, ptx_dep, cu_dep, dl_dep])}
endforeach

# Machine code beside PTX that it was built from, or was not.
source_builds = {
  'specific': ['-arch=sm_90a'],
  'specific-code': ['-gencode=arch=compute_90a,code=sm_90a', '-gencode=arch=compute_90,code=compute_90'],
  'specific-ptx': ['-gencode=arch=compute_90,code=sm_90', '-gencode=arch=compute_90a,code=compute_90a'],
  'built-from-older': ['-gencode=arch=compute_80,code=[sm_90,compute_80]', '-Xfatbin=-compress-all'],
  'two': ['-gencode=arch=compute_80,code=[sm_80,compute_80]', '-gencode=arch=compute_90,code=[sm_90,compute_90]'],
  'older-ptx': ['-gencode=arch=compute_90,code=sm_90', '-gencode=arch=compute_80,code=compute_80'],
  'newer-ptx': ['-gencode=arch=compute_80,code=sm_90', '-gencode=arch=compute_90,code=compute_90'],
  'older-code': ['-gencode=arch=compute_80,code=sm_80', '-gencode=arch=compute_86,code=compute_86'],
  'uncached': ['-arch=sm_90', '-Xptxas=-dlcm=cg'],
}
has_families = cuda_version >= 12090
if has_families
  source_builds += {
    'family': ['-arch=sm_100f'],
    'family-code': ['-gencode=arch=compute_100f,code=sm_100f', '-gencode=arch=compute_100,code=compute_100'],
  }
endif
source_samples = []
foreach build, flags : source_builds
  source_samples += custom_target(input: 'kernels/by_architecture.cu', output: 'source-@0@.fatbin'.format(build),
    command: [nvcc, '-fatbin', flags, '@INPUT@', '-o', '@OUTPUT@'])
endforeach
promised_archs = chosen_archs.length() > 0 ? ','.join(chosen_archs) : '75,80,86,89,90,100,120'
unit_tests += {'ptx-source': executable('test-ptx-source', 'test_source.c', module_sources,
  c_args: ptx_test_args + ['-DHAS_FAMILIES=@0@'.format(has_families.to_int()),
                           '-DPROMISED_ARCHS=' + promised_archs,
                           '-DKERNELS_FATBIN="@0@"'.format(kernels_fatbin.full_path())],
  link_depends: [source_samples, kernels_fatbin],
  dependencies: [criterion_dep, ptx_dep, threads_dep, dl_dep])}

ptx_reprint = executable('reprint', 'reprint.c', dependencies: ptx_dep)
# `.ci/run reprint` does the same for every .cu file of the project, and for CUB and Thrust.
program_tests += {'same-code': {'on': 'host', 'command': [
  files('same_code.sh'), ptx_reprint, nvcc.full_path(), '--control', files('cases/handwritten.ptx'),
  ptx_samples]}}

benchmark('parse-speed', executable('parse-speed', 'parse_speed.c', dependencies: ptx_dep),
  args: [ptx_samples[3], ptx_samples[5]])

unit_tests += {'extents': executable('test-extents', module_sources,
  cu.process('test_extents.cu', extra_args: criterion_nvcc_args),
  dependencies: [criterion_dep, ptx_dep, cu_dep, dl_dep],
  link_language: 'c')}
