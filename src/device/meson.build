device_sources = files(
  'compiled.c',
  'device.c',
  'driver.c',
  'entry.c',
  'graph.c',
  'lanes.c',
  'memory.c',
  'script.c',
  'stream.c',
)
