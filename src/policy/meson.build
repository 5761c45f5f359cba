policy_sources = files(
  'arguments.c',
  'check.c',
  'config.c',
  'file.c',
  'jsonc.c',
  'load.c',
  'nearest.c',
  'options.c',
  'policy.c',
  'trail.c',
  'units.c',
)
