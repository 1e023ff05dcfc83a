pvf_subject = executable('pvf-subject', 'pvf_subject.c', dependencies: cudart_dep)

foreach name, sources : {'pvf': json_text_sources, 'report': report_sources}
  unit_tests += {name: executable('test-' + name, 'test_@0@.c'.format(name), '../run/fixture.c', sources,
    c_args: ['-DBUILD_ROOT="@0@"'.format(meson.project_build_root()),
             '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())],
    link_depends: [rk_exe, rk_app, pvf_subject],
    dependencies: [criterion_dep, jansson_dep, core_dep, m_dep])}
endforeach
