describe = executable(
  'describe',
  ['choices.c', 'completion.c', 'main.c', 'man.c', 'schema.c'],
  dependencies: fourwalls,
)
data = get_option('datadir')
custom_target(
  'descriptions',
  command: [describe, meson.current_source_dir(), '@OUTDIR@'],
  depend_files: [
    'bash.sh',
    'complete.sh',
    'fish.in',
    'fourwalls-policy.5.in',
    'fourwalls.1.in',
    'zsh.in',
  ],
  # man1 is a folder, since only the program knows which commands there are.
  output: [
    'man1',
    'fourwalls-policy.5',
    'fourwalls',
    '_fourwalls',
    'fourwalls.fish',
    'policy.schema.json',
  ],
  install: true,
  install_dir: [
    get_option('mandir'),
    get_option('mandir') / 'man5',
    data / 'bash-completion/completions',
    data / 'zsh/site-functions',
    data / 'fish/vendor_completions.d',
    data / 'fourwalls',
  ],
)
