audit_sources = files()
