audit_sources = files('record.c', 'store.c')
