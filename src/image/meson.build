image_sources = files(
  'accounts.c',
  'docker_save.c',
  'image.c',
  'image_config.c',
  'image_manifest.c',
  'image_origin.c',
  'image_routes.c',
  'logins.c',
  'pull.c',
  'skopeo.c',
)
image_programs = {}
