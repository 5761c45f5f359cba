# Every test_*.c here is one cmocka program.
cmocka = dependency('cmocka')
listing = run_command('sh', '-c', 'ls test_*.c', check: true)
foreach source : listing.stdout().split()
  name = source.replace('.c', '')
  test(name, executable(name, source, dependencies: [fourwalls, cmocka]), timeout: 180)
endforeach
