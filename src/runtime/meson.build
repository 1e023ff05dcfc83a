# Messages, settings, the policy and telemetry. These call neither CUDA nor, but for
# rk_totals_visit(), the rest of the library.
runtime_support_sources = files(
  'event_log.c',
  'log.c',
  'pattern.c',
  'policy_file.c',
  'range.c',
  'scheme_names.c',
  'settings.c',
  'telemetry.c',
  'text.c',
  'values.c',
)
