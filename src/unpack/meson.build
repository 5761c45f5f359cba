unpack_sources = files(
  'budget.c',
  'confine.c',
  'digest.c',
  'disk.c',
  'names.c',
  'place.c',
  'source.c',
  'tree.c',
  'unpack.c',
  'unpacker.c',
  'walk.c',
  'zip_directory.c',
)
unpack_programs = {'fourwalls-unpack': files('main.c')}
