files_sources = files()
files_programs = {}
