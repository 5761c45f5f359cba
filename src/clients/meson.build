clients_sources = files(
  'config.c',
  'doc.c',
  'doc_json.c',
  'doc_toml.c',
  'edit.c',
  'entry.c',
  'known.c',
  'note.c',
  'rewrite.c',
  'save.c',
  'show.c',
  'stencil.c',
)
