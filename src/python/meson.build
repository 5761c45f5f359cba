python_sources = files()
python_programs = {}
