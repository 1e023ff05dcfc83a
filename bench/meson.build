executable('launch-cost', cu.process('launch_cost.cu'), dependencies: cu_dep, link_language: 'c')

if not jansson_dep.found()
  subdir_done()
endif

subdir('frameworks')

# nvcc is run directly, so it has to be told where Jansson's header is.
jansson_incdir = jansson_dep.get_variable(pkgconfig: 'includedir', default_value: '/usr/include')
document_lib = static_library('document', cu.process('document.cu', 'process.cu',
                                                     extra_args: '-I' + jansson_incdir),
  '../src/base/replace.c',
  include_directories: internal_inc,
  link_language: 'c')
rk_bench = executable('rk-bench',
  cu.process('applications.cu', 'baseline.cu', 'main.cu', 'part.cu', 'record.cu', 'resources.cu',
             'reduced.cu', 'rewriting.cu', 'signature.cu', 'tables.cu', 'launches.cu', 'timing.cu',
             'ways.cu', 'woven.cu', 'campaigns.cu', 'partial.cu', 'thesis.cu', 'vulnerability.cu',
             extra_args: '-I' + jansson_incdir),
  cu.process('cost_chart.cu', extra_args: '-I' + jansson_incdir),
  redundant_cu.process('interfaces.cu', extra_args: '-I' + jansson_incdir), 'interfaces_from_c.c',
  chart_sources,
  'remapping.c', 'way.c',  # They need the library's internals, so it is linked statically.
  link_with: [document_lib, apps_lib],
  link_depends: [rk_exe, rk_app],  # Some parts start them.
  dependencies: [core_dep, cu_dep, jansson_dep], link_language: 'c')

# It starts rk and rk-app, which it finds by their places in the build tree.
rk_coverage = executable('rk-coverage',
  cu.process('coverage/main.cu', 'coverage/plan.cu', 'coverage/run.cu', 'coverage/sections.cu',
             extra_args: '-I' + jansson_incdir),
  inject_estimate_sources, fault_model_sources,
  include_directories: internal_inc,
  link_with: document_lib,
  link_depends: [rk_exe, rk_app],
  dependencies: [apps_dep, jansson_dep], link_language: 'c')
