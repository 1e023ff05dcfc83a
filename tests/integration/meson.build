support_lib = static_library('integration-support', cu.process('support.cu', extra_args: criterion_nvcc_args), link_language: 'c')
integration_deps = [criterion_dep, redundancy_dep, cu_dep, dl_dep]

integration_suites = {
  'launches': ['test_launch.cu', 'test_refusals.cu', 'test_ske.cu', 'test_placement.cu', 'c_kernels.cu'],
  'faults': ['test_faults.cu', 'test_compare.cu', 'test_reach.cu'],
  'programs': ['test_region.cu', 'test_graph.cu', 'test_steering.cu', 'test_memory.cu'],
  'threads': ['test_threads.cu'],
}
foreach name, sources : integration_suites
  device_tests += {name: executable('test-' + name,
    cu.process(sources, extra_args: criterion_nvcc_args), name == 'launches' ? 'test_c.c' : [],
    link_whole: support_lib,
    dependencies: integration_deps,
    link_language: 'c')}
endforeach

emulator_tests += {'failing-calls': executable('test-failing-calls',
  cu.process('test_failing_calls.cu', extra_args: criterion_nvcc_args),
  link_whole: support_lib,
  dependencies: integration_deps,
  link_language: 'c')}

never_asks = executable('never-asks', cu.process('never_asks.cu'),
  dependencies: [redundancy_dep, cu_dep],
  link_language: 'c')
program_tests += {'never-asks': {'command': [files('never_asks.sh'), never_asks], 'on': 'device'}}
