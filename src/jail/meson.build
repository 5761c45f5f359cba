jail_sources = files(
  'child.c',
  'jail.c',
  'landlock.c',
  'part.c',
  'root.c',
  'seccomp.c',
)
