clients_sources = files()
