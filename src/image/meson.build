image_sources = files()
image_programs = {}
