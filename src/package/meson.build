package_sources = files(
  'launch.c',
  'locate.c',
  'managers.c',
  'name.c',
  'script.c',
  'system.c',
  'toolchain.c',
)
package_programs = {}
