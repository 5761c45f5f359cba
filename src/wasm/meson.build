wasm_sources = files()
wasm_programs = {}
