subdir('driver')
subdir('runtime')
