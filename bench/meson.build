executable('launch-cost', cu.process('launch_cost.cu'), dependencies: cu_dep, link_language: 'c')

if not jansson_dep.found()
  subdir_done()
endif

subdir('interpreter')

# nvcc is run directly, so it has to be told where Jansson's header is.
jansson_incdir = jansson_dep.get_variable(pkgconfig: 'includedir', default_value: '/usr/include')
rk_bench = executable('rk-bench',
  cu.process('applications.cu', 'baseline.cu', 'main.cu', 'part.cu', 'record.cu', 'resources.cu',
             'reduced.cu', 'rewriting.cu', 'tables.cu', 'targets.cu', 'timing.cu', 'woven.cu',
             extra_args: '-I' + jansson_incdir),
  cu.process('cost_chart.cu', extra_args: '-I' + jansson_incdir),
  chart_sources, '../src/base/text.c',
  include_directories: internal_inc,
  dependencies: [apps_dep, jansson_dep, m_dep], link_language: 'c')
