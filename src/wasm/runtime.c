#include "wasm/runtime.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/places.h"
#include "package/locate.h"
#include "package/managers.h"

/* Neither may keep a cache of its own: what it reads from one, it runs as native code. */
static const WasmKind KINDS[] = {
    {
        .name = "wasmtime",
        .folder_option = "--dir",
        .in_guest = (char *[]){"-C", "cache=n", "-S",
                               "inherit-env,inherit-network,allow-ip-name-lookup", NULL},
        .for_component = (char *[]){"-S", "http", NULL},
        .in_jail = (char *[]){"-C", "cache=n", "--allow-precompiled", NULL},
        .compile = (char *[]){"-C", "cache=n", NULL},
    },
    {
        .name = "wasmer",
        .opens_all_for_writing = true,
        .folder_option = "--volume",
        .in_guest = (char *[]){"--disable-cache", "--forward-host-env", "--net", NULL},
        .in_jail = (char *[]){"--disable-cache", NULL},
        .compile = (char *[]){NULL},
        .separator = "--",
    },
};

/* Clients pass on a short PATH, which seldom has what an installer added to the shell's. */
static char *find_program(const char *name)
{
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *home = NULL;
    Error ignored;
    if (locate_program(name, "/", NULL, &path, &ignored) == 0)
        return realpath(path, NULL);
    if (place_home(&home, &ignored) < 0)
        return NULL;

    AUTO_FREE char *own = xasprintf("%s/.%s", home, name);
    const char *const prefixes[] = {own, getenv("CONDA_PREFIX")};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (!prefixes[i] || prefixes[i][0] != '/')
            continue;
        AUTO_FREE char *program = xasprintf("%s/bin/%s", prefixes[i], name);
        if (locate_program(program, "/", NULL, &path, &ignored) == 0)
            return realpath(path, NULL);
    }
    return NULL;
}

int wasm_runtime_find(WasmRuntime *runtime, Error *err)
{
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        char *program = find_program(KINDS[i].name);
        if (program) {
            *runtime = (WasmRuntime){&KINDS[i], program, managers_prefix_of(program)};
            return 0;
        }
    }
    error_record(err, -ENOENT,
                 "there is no WebAssembly runtime: neither wasmtime nor wasmer is on PATH, in "
                 "~/.wasmtime/bin or ~/.wasmer/bin, or in CONDA_PREFIX");
    err->status = STATUS_NOT_FOUND;
    return error_fix(err, -ENOENT, "Only .wasm servers need one. For those, install either.");
}

void wasm_runtime_free(WasmRuntime *runtime)
{
    free(runtime->program);
    free(runtime->prefix);
    *runtime = (WasmRuntime){0};
}
