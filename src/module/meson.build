module_sources = files()
