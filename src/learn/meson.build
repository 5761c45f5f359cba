learn_sources = files()
