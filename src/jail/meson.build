jail_sources = files(
  'child.c',
  'jail.c',
  'landlock.c',
  'root.c',
  'seccomp.c',
)
