#include "wasm/compile.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/timer.h"
#include "jail/process.h"
#include "wasm/confine.h"

enum {
    COMPILE_LIMIT_MS = 600 * 1000,
    MAX_COMPILED_BYTES = 1024 * 1024 * 1024,
};

typedef struct {
    uv_loop_t loop;
    Error *err;
} Wait;

static void on_end(void *context, const Error *cause)
{
    Wait *wait = context;
    *wait->err = *cause;
    uv_stop(&wait->loop);
}

static void on_limit(void *context)
{
    Error cause;
    error_record(&cause, -ETIMEDOUT, "it took more than %d s", COMPILE_LIMIT_MS / 1000);
    on_end(context, &cause);
}

static int run_to_end(const ChildSpec *spec, const char *title, Error *err)
{
    Wait wait = {.err = err};
    int r = uv_loop_init(&wait.loop);
    if (r < 0)
        return error_sys(err, r, "cannot make an event loop");
    Timer *limit = timer_new(&wait.loop, on_limit, &wait);
    Process *process = NULL;
    r = process_start(&wait.loop, spec, title, on_end, &wait, &process, err);
    if (r == 0) {
        timer_start(limit, COMPILE_LIMIT_MS);
        uv_run(&wait.loop, UV_RUN_DEFAULT);
        r = process_status(process) == 0 ? 0 : -ENOEXEC;
    }
    process_free(process, &(Usage){0});
    timer_free(limit);
    uv_run(&wait.loop, UV_RUN_DEFAULT);
    uv_loop_close(&wait.loop);
    return r;
}

/* A runtime that is refused memory ends as it does for other faults, so that limit is a guess. */
static int explain_failure(const char *compiled, uint64_t memory_bytes, Error *err)
{
    struct stat st;
    if (stat(compiled, &st) == 0 && st.st_size >= MAX_COMPILED_BYTES) {
        error_record(err, -ENOEXEC, "its native code is over the limit of 1G");
        error_advise(err, "Build it smaller, or run it in a machine, without --isolation wasm.");
    } else {
        AUTO_FREE char *limit = text_size(memory_bytes);
        error_advise(err,
                     "Check that it is built for WASI. If it is large, compiling may have hit "
                     "the memory limit of %s: raise --memory.",
                     limit);
    }
    err->status = STATUS_CANNOT_RUN;
    return -ENOEXEC;
}

int wasm_compile(const WasmRuntime *runtime, const Policy *policy, const char *folder, Error *err)
{
    AUTO_FREE char *source = path_join(folder, WASM_SOURCE);
    AUTO_FREE char *compiled = path_join(folder, WASM_COMPILED);
    int r = file_replace(compiled, span_of(""), err);
    if (r < 0)
        return r;

    AUTO(files_setup_free) FilesSetup files = {0};
    AUTO_STRLIST StrList env = {0};
    AUTO(jail_free) Jail jail = {.max_file_bytes = MAX_COMPILED_BYTES};
    wasm_confine_needs(runtime, policy->cpus, &files, &env);
    wasm_confine(&files, policy->memory_bytes, &jail);
    jail_add(&jail, JAIL_READ, source, WASM_FOLDER "/" WASM_SOURCE);
    jail_add(&jail, JAIL_WRITE, compiled, WASM_FOLDER "/" WASM_COMPILED);

    AUTO_STRLIST StrList argv = {0};
    strlist_add_all(&argv, (char *[]){runtime->program, "compile", NULL});
    strlist_add_all(&argv, runtime->kind->compile);
    strlist_add(&argv, "-o");
    strlist_add(&argv, WASM_FOLDER "/" WASM_COMPILED);
    strlist_add(&argv, WASM_FOLDER "/" WASM_SOURCE);
    const ChildSpec spec = {runtime->program, argv.items, env.items, {-1, -1, -1}, 3, &jail};
    r = run_to_end(&spec, runtime->kind->name, err);
    return r == -ENOEXEC ? explain_failure(compiled, policy->memory_bytes, err) : r;
}
