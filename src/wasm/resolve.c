#include "wasm/resolve.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/path.h"
#include "base/places.h"
#include "package/contents.h"
#include "package/name.h"
#include "package/system.h"
#include "wasm/confine.h"
#include "wasm/store.h"

#define SHIM "fourwalls-wasmer.so"

/*
 * Runs in the guest, with the runtime, its option for a folder, and its other words. The module is
 * shown all that the guest has, since the host enforces the grants. That is done folder by folder,
 * because wasmer cannot map the root; and only there, because the client's roots come later.
 */
static const char SHOW_FOLDERS[] = "runtime=$1 option=$2; shift 2\n"
                                   "for folder in /*/; do\n"
                                   "    case $folder in\n"
                                   "    /dev/ | /proc/ | /sys/ | *:*) ;;\n"
                                   "    *) set -- \"$option\" \"${folder%/}\" \"$@\" ;;\n"
                                   "    esac\n"
                                   "done\n"
                                   "exec \"$runtime\" run \"$@\"\n";

static int start_in_guest(const WasmRuntime *runtime, const WasmModule *module, Launch *launch,
                          Error *err)
{
    system_share(launch);
    /* Never its own folder in the home, where it keeps the user's login. */
    system_share_prefix(launch, runtime->prefix ?: runtime->program);
    strlist_add_all(&launch->argv,
                    (char *[]){"/bin/sh", "-c", (char *)SHOW_FOLDERS, "sh", runtime->program,
                               runtime->kind->folder_option, NULL});
    strlist_add_all(&launch->argv, runtime->kind->in_guest);
    if (module->is_component)
        strlist_add_all(&launch->argv, runtime->kind->for_component);
    if (!runtime->kind->opens_all_for_writing)
        return 0;

    AUTO_FREE char *shim = NULL;
    int r = place_part(SHIM, &shim, err);
    if (r < 0)
        return r;
    files_setup_add(&launch->files, SHARE_SYSTEM, shim, WASM_FOLDER "/" SHIM);
    strlist_add(&launch->env, "LD_PRELOAD=" WASM_FOLDER "/" SHIM);
    return 0;
}

static void start_in_jail(const WasmRuntime *runtime, const Policy *policy, Launch *launch)
{
    wasm_confine_needs(runtime, policy->cpus, &launch->files, &launch->env);
    strlist_add_all(&launch->argv, (char *[]){runtime->program, "run", NULL});
    strlist_add_all(&launch->argv, runtime->kind->in_jail);
}

static char *list_package(const WasmModule *module)
{
    AUTO_FREE char *integrity = contents_integrity(module->sha256);
    Buf list = {0};
    buf_add_text(&list, "[{\"name\":");
    jspan_quote(&list, span_of(path_name(module->path)));
    buf_printf(&list, ",\"integrity\":\"%s\"}]", integrity);
    return buf_take(&list);
}

static int find_runtime_for(const WasmModule *module, WasmRuntime *runtime, Error *err)
{
    int r = wasm_runtime_find(runtime, err);
    if (r < 0 || !module->is_component || runtime->kind->for_component)
        return r;
    error_record(err, -ENOEXEC, "%s is a component, which %s cannot run", module->path,
                 runtime->kind->name);
    err->status = STATUS_CANNOT_RUN;
    return error_fix(err, -ENOEXEC, "Install wasmtime, or build the server for wasm32-wasip1.");
}

int wasm_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch, Error *err)
{
    AUTO(wasm_module_free) WasmModule module = {0};
    AUTO(wasm_runtime_free) WasmRuntime runtime = {0};
    int r = wasm_module_read(policy->command.items[0], policy->cwd, &module, err);
    if (r == 0)
        r = find_runtime_for(&module, &runtime, err);
    if (r != 0)
        return r;
    launch->name = name_of_file(module.path);
    launch->packages = list_package(&module);

    /* A guest compiles for itself: under emulation it has another processor than the host. */
    bool in_jail = policy->isolation == ISOLATION_WASM;
    if (in_jail)
        start_in_jail(&runtime, policy, launch);
    else
        r = start_in_guest(&runtime, &module, launch, err);
    const WasmOrder order = {policy, &module, in_jail ? &runtime : NULL, options->verify};
    char *file = NULL;
    if (r == 0)
        r = wasm_store_share(&order, launch, &file, err);
    if (r < 0)
        return r;

    strlist_take(&launch->argv, file);
    if (runtime.kind->separator)
        strlist_add(&launch->argv, runtime.kind->separator);
    strlist_add_all(&launch->argv, policy->command.items + 1);
    return 0;
}
