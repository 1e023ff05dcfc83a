device_sources = files(
  'device.c',
  'driver.c',
  'entry.c',
  'graph.c',
  'lanes.c',
  'loaded.c',
  'memory.c',
  'script.c',
  'stream.c',
)
