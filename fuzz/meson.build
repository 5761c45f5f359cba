# Every .c file here is one libFuzzer target, named after its parser.
listing = run_command('sh', '-c', 'ls *.c', check: true)
foreach source : listing.stdout().split()
  executable(
    source.replace('.c', ''),
    source,
    dependencies: fourwalls,
    link_args: '-fsanitize=fuzzer',
  )
endforeach
