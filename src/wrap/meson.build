wrap_sources = files()
