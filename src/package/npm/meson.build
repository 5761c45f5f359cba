# Scripts for the package jail and for guests, as strings in the program.
npm_scripts = {
  'NPM_DOWNLOAD_SCRIPT': 'download.cjs',
  'NPM_GIT_SCRIPT': 'git.sh',
  'NPM_HOOK_SCRIPT': 'hook.cjs',
  'NPM_PREPARE_SCRIPT': 'prepare.cjs',
}
foreach symbol, script : npm_scripts
  package_sources += custom_target(
    input: script,
    output: '@BASENAME@.c',
    command: [find_program('../../../scripts/embed'), symbol, '@INPUT@'],
    capture: true,
  )
endforeach
