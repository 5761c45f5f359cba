cli_sources = files(
  'call.c',
  'command.c',
  'exec.c',
  'help.c',
  'prepare.c',
  'run.c',
  'tools.c',
)
cli_programs = {'fourwalls': files('main.c')}
