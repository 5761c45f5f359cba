net_sources = files()
net_programs = {}
