launch_sources = files('resolve.c')
