/* A module's file. It is read once, so that what was checked and hashed is what runs. */
#pragma once
#include "base/error.h"
#include "base/sha256.h"

enum {
    WASM_MAX_MODULE_BYTES = 256 * 1024 * 1024
};

typedef struct {
    char *path; /* without links */
    Buf bytes;
    char sha256[SHA256_HEX_SIZE];
    bool is_component;
} WasmModule;

/* Whether a command's first word names a module. The spelling alone decides. */
bool wasm_is_module(const char *word);
/*
 * Fills a zeroed `module`, which the caller frees either way. Fails with status 126 or 127 unless
 * the file begins as WebAssembly's binary format does. No more of it is looked at.
 */
int wasm_module_read(const char *word, const char *cwd, WasmModule *module, Error *err);
void wasm_module_free(WasmModule *module);
