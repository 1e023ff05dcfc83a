report_sources = files('json_text.c')
