net_sources = files(
  '../base/endpoint.c',
  '../jail/part.c',
  '../wire/dialer.c',
  'address.c',
  'confine.c',
  'dial.c',
  'upstream.c',
)
net_programs = {'fourwalls-dialer': files('dialer.c')}
