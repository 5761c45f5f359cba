unpack_sources = files()
unpack_programs = {}
