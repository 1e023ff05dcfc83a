if is_variable('emulator_exec_dep')
  subdir('interpreter')
endif
