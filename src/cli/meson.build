cli_sources = files()
cli_programs = {}
