net_sources = files(
  'address.c',
  'confine.c',
  'dial.c',
  'upstream.c',
)
net_programs = {'fourwalls-dialer': files('dialer.c')}
