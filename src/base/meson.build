# What the guest agent shares needs nothing but libc.
base_core_sources = files(
  'alloc.c',
  'buf.c',
  'error.c',
  'file.c',
  'listing.c',
  'path.c',
  'socket.c',
  'strlist.c',
  'sys.c',
  'text.c',
)
base_sources = base_core_sources + files(
  'address.c',
  'endpoint.c',
  'base64.c',
  'jspan.c',
  'jspan_check.c',
  'pem.c',
  'pem_hosts.c',
  'percent.c',
  'places.c',
  'prompt.c',
  'proxy_settings.c',
  'sha256.c',
  'stream.c',
  'timer.c',
)
