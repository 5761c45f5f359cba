/* The WASI runtimes that we know: finding one, and how to ask it for each job. */
#pragma once
#include "base/error.h"

/* Each list of words ends in NULL. */
typedef struct {
    const char *name;
    bool opens_all_for_writing; /* see shim.c */
    char *folder_option;        /* of `run`: shows the module a folder at its own path */
    char *const *in_guest;      /* options of `run` that pass on all that a guest has */
    char *const *for_component; /* more of those for a component; NULL if it runs none */
    char *const *in_jail;       /* options of `run` for what `compile` has made */
    char *const *compile;       /* options of `compile` */
    char *separator;            /* keeps it from reading the module's arguments, or NULL */
} WasmKind;

typedef struct {
    const WasmKind *kind;
    char *program; /* without links */
    char *prefix;  /* the conda prefix or the like that holds its libraries, or NULL */
} WasmRuntime;

/*
 * Finds wasmtime, else wasmer, and runs neither. Fills a zeroed `runtime`, which the caller frees
 * either way. A failure has status 127.
 */
int wasm_runtime_find(WasmRuntime *runtime, Error *err);
void wasm_runtime_free(WasmRuntime *runtime);
