translate_sources = files('clauses.c', 'launch.c', 'source.c', 'translate.c')
