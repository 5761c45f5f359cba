machine_sources = files(
  'confine.c',
  'host.c',
  'machine.c',
  'qemu.c',
  'qmp.c',
  'snapshot.c',
  'x86.c',
)
qemu_filter_sources = files('qemu_filter.c')
