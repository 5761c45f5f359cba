/* Compiling a module to native code, in a jail that does not run it. */
#pragma once
#include "policy/policy.h"
#include "wasm/runtime.h"

/* Makes WASM_COMPILED from WASM_SOURCE in `folder`, which has no links. It blocks. */
int wasm_compile(const WasmRuntime *runtime, const Policy *policy, const char *folder, Error *err);
