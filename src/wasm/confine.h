/* The jail of a WASI runtime on the host, for compiling a module and for running one. */
#pragma once
#include "jail/jail.h"
#include "wasm/runtime.h"
#include "wire/files.h"

/* Where a runtime finds the module, in a jail or a guest, and what it has compiled that to. */
#define WASM_FOLDER "/wasm"
#define WASM_SOURCE "module.wasm"
#define WASM_COMPILED "module.compiled"

/* Adds the runtime's program and its own libraries to `files`, and its variables to `env`. */
void wasm_confine_needs(const WasmRuntime *runtime, unsigned cpus, FilesSetup *files, StrList *env);
/* The root holds the system's libraries and the shares of `files`, all read-only. */
void wasm_confine(const FilesSetup *files, uint64_t memory_bytes, Jail *jail);
