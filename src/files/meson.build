files_sources = files(
  'aliases.c',
  'attributes.c',
  'broker.c',
  'change.c',
  'confine.c',
  'contents.c',
  'judge.c',
  'listing.c',
  'locks.c',
  'lookup.c',
  'nodes.c',
  'permit.c',
  'record.c',
  'repository.c',
  'rules.c',
  'shares.c',
)
files_programs = {'fourwalls-files': files('main.c')}
