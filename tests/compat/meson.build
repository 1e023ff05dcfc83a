program_tests += {'stored-formats': {'on': 'host', 'command': [files('formats.sh'), rk_exe, rk_app, quickstart]}}
