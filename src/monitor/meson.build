monitor_sources = files()
