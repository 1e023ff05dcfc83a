pvf_subject = executable('pvf-subject', 'pvf_subject.c', dependencies: cudart_dep)

foreach name : ['pvf']
  unit_tests += {name: executable('test-' + name, 'test_@0@.c'.format(name), '../run/fixture.c',
    report_sources, '../../src/base/text.c',
    c_args: ['-DBUILD_ROOT="@0@"'.format(meson.project_build_root()),
             '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())],
    include_directories: internal_inc,
    link_depends: [rk_exe, pvf_subject],
    dependencies: [criterion_dep, jansson_dep, dl_dep, m_dep])}
endforeach
