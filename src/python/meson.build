python_helper = custom_target(
  'python-helper',
  input: files(
    'helper/in_guest.py',
    'helper/index.py',
    'helper/job.py',
    'helper/layout.py',
    'helper/main.py',
    'helper/packages.py',
    'helper/solve.py',
    'helper/vendored.py',
    'helper/web.py',
  ),
  output: 'helper_files.c',
  command: [find_program('embed'), '@INPUT@'],
  capture: true,
)
python_sources = files(
  'command.c',
  'helper_run.c',
  'indexes.c',
  'interpreters.c',
  'pins.c',
  'requirement.c',
  'tool.c',
) + [python_helper]
python_programs = {}
