guest_sources = files(
  'boot.c',
  'command.c',
  'fuse_relay.c',
  'main.c',
  'renew.c',
  'root.c',
  'stdio_relay.c',
)
