gate_sources = files()
gate_programs = {}
