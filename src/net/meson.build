net_sources = files(
  'address.c',
  'confine.c',
  'dial.c',
  'lookup.c',
  'upstream.c',
)
net_programs = {'fourwalls-dialer': files('dialer.c')}
