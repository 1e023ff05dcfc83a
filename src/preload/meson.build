preload_install_dir = rk_libdir / 'redundancy'
preload_build_dir = meson.current_build_dir()

# Every process of a run loads the shim, and calls its dlsym() before any sanitizer has started.
preload_shim = shared_library('rk-shim',
  'shim/bind.c', 'shim/hooks.c', 'shim/loader.c', 'shim/lookup.c', 'shim/threads.c',
  'shim/unknown.c',
  include_directories: internal_inc,
  dependencies: [dl_dep, threads_dep],
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'b_lto=false'],
  install: true,
  install_dir: preload_install_dir)

# What every agent holds. It has a copy of the library, and no CUDA runtime: see agent/no_runtime.c.
agent_exports = meson.current_source_dir() / 'agent/exports.map'
agent_dep = declare_dependency(
  sources: files('agent/axes.c', 'agent/constants.c', 'agent/cuda.c', 'agent/footprint.c',
                 'agent/intercept.c', 'agent/loaded.c', 'agent/map.c', 'agent/owner.c',
                 'agent/host.c', 'agent/library.c', 'agent/no_runtime.c',
                 'agent/request.c', 'agent/seen_launch.c'),
  include_directories: internal_inc,
  link_with: core_lib,
  link_args: ['-Wl,--version-script=' + agent_exports, '-Wl,-z,nodelete'],
  dependencies: [cuda_headers_dep, zstd_dep, lz4_dep, threads_dep, dl_dep, m_dep])

run_agent = shared_library('rk-run', wire_run_sources, wire_evidence_sources,
  'run/account.c', 'run/protect.c', 'run/rehearsal.c', 'run/run.c',
  'run/stopwatch.c', 'run/first_launches.c', 'run/set_up_time.c',
  'run/traffic.c', 'run/control.c', 'run/note.c',
  'windows/allocations.c', 'windows/budget.c', 'windows/handover.c', 'windows/current.c', 'windows/evidence.c',
  'windows/findings.c',
  'windows/gpu_time.c', 'windows/graph_nodes.c', 'windows/graphs.c', 'windows/launches.c',
  'windows/outside.c', 'windows/pollers.c',
  'windows/reach.c',
  'windows/study.c', 'windows/trials.c',
  'windows/watch.c', 'windows/windows.c',
  link_with: window_lib,
  dependencies: agent_dep,
  link_depends: agent_exports,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: preload_install_dir)

inject_agent = shared_library('rk-inject', wire_inject_sources,
  'inject/census.c', 'inject/driver_memory.c',
  'inject/inject.c', 'inject/instrumented.c', 'inject/output.c',
  'inject/ranges.c', 'inject/rig.c', 'inject/session.c', 'inject/trial.c', 'inject/unit.c',
  dependencies: agent_dep,
  link_depends: agent_exports,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: preload_install_dir)
