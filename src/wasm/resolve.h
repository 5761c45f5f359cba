/* A command whose first word names a WebAssembly module. */
#pragma once
#include "package/launch.h"

/*
 * Fills a zeroed `launch`, which the caller frees either way. Under ISOLATION_WASM it describes a
 * process on the host: argv[0] is the runtime's whole path, and `files` is for wasm_confine().
 */
int wasm_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch, Error *err);
