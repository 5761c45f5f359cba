/*
 * Modules in the cache. An entry belongs to one server, one module's hash and, if it is compiled,
 * one runtime. It is finished before the module first runs, and no session can write it.
 */
#pragma once
#include "package/launch.h"
#include "wasm/module.h"
#include "wasm/runtime.h"

typedef struct {
    const Policy *policy;
    const WasmModule *module;
    const WasmRuntime *compiler; /* NULL to store the module as it is */
    bool verify;                 /* as in LaunchOptions */
} WasmOrder;

/*
 * Finds or makes the entry, has `launch` hold it, and shares the one file that the runtime is to
 * run, whose path in the sandbox is then the caller's own `*ret_target`. `launch` has its name.
 */
int wasm_store_share(const WasmOrder *order, Launch *launch, char **ret_target, Error *err);
