clients_sources = files('config.c', 'doc.c', 'doc_json.c', 'doc_toml.c', 'entry.c', 'known.c')
