audit_sources = files('display.c', 'lines.c', 'record.c', 'running.c', 'store.c')
