guest_sources = files(
  'boot.c',
  'command.c',
  'fuse_relay.c',
  'idle.c',
  'main.c',
  'park.c',
  'renew.c',
  'root.c',
  'stdio_relay.c',
)
guest_hooks = files('hooks/node.cjs', 'hooks/sitecustomize.py')
