machine_sources = files()
