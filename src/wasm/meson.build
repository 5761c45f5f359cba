wasm_sources = files(
  'compile.c',
  'confine.c',
  'module.c',
  'resolve.c',
  'runtime.c',
  'store.c',
  'tier.c',
)
wasmer_shim_sources = files('shim.c')
wasm_programs = {}
