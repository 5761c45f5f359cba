#include "package/npm_run.h"

#include "base/alloc.h"
#include "base/path.h"
#include "package/fetch_run.h"
#include "package/managers.h"
#include "package/npm_hook.h"
#include "package/npm_log.h"

#define HOOK "hook.cjs"
#define NPMRC "npmrc"
#define CA "ca.pem"
#define EXTRA_CA "extra-ca.pem"

extern const char NPM_HOOK_SCRIPT[];

typedef struct {
    NpmLog log;
    NpmHook hook;
    int result; /* the hook's */
    Error error;
} Listener;

static void listener_free(Listener *listener)
{
    npm_log_free(&listener->log);
    npm_hook_free(&listener->hook);
}

/* On the command line, which outranks every file that npm may find. */
static char *const FIXED_OPTIONS[] = {
    "--userconfig=" FETCH_SCRATCH "/" NPMRC,
    "--globalconfig=" FETCH_SCRATCH "/no-npmrc",
    "--prefix=" FETCH_PROJECT,
    "--cache=" FETCH_CACHE,
    "--ignore-scripts",
    "--omit-lockfile-registry-resolved",
    "--lockfile-version=3",
    "--no-audit",
    "--no-fund",
    "--no-update-notifier",
    "--no-progress",
    "--no-color",
    "--loglevel=silly",
    "--logs-max=0",
    "--fetch-retries=" NPM_RETRIES,
    "--fetch-retry-mintimeout=500",
    "--fetch-retry-factor=4",
    "--proxy=" FETCH_PROXY_URL,
    "--https-proxy=" FETCH_PROXY_URL,
    NULL,
};

static void add_command(const NpmJob *job, char *const *arguments, StrList *argv, StrList *env)
{
    strlist_add(argv, job->request->tools->real_node);
    strlist_add(argv, "--require=" FETCH_SCRATCH "/" HOOK);
    strlist_take(argv, path_join(job->request->tools->npm_folder, NPM_SCRIPT));
    strlist_add_all(argv, arguments);
    strlist_add_all(argv, FIXED_OPTIONS);
    if (job->config->ca.size > 0)
        strlist_add(argv, "--cafile=" FETCH_SCRATCH "/" CA);

    /* Without /proc, the loader cannot find libraries that are named relative to the program. */
    AUTO_FREE char *libraries = path_absolute(job->request->tools->real_node, "../../lib");
    strlist_take(env, xasprintf("LD_LIBRARY_PATH=%s", libraries));
    strlist_add(env, "HOME=" FETCH_SCRATCH);
    strlist_add(env, "PATH=/nonexistent");
    strlist_add(env, "NODE_DISABLE_COMPILE_CACHE=1");
    strlist_take(env, xasprintf("FOURWALLS_ORIGINS=%s", job->store->folder));
    if (job->newest)
        strlist_take(env, xasprintf("FOURWALLS_NEWEST=%jd000", (intmax_t)job->newest));
    if (job->config->extra_ca.size > 0)
        strlist_add(env, "NODE_EXTRA_CA_CERTS=" FETCH_SCRATCH "/" EXTRA_CA);
}

static void add_mounts(const NpmTools *tools, StrList *runnable, StrList *readable)
{
    AUTO_FREE char *prefix = managers_prefix_of(tools->real_node);
    if (prefix) {
        strlist_take(runnable, path_join(prefix, "lib"));
        strlist_take(readable, path_join(prefix, "ssl"));
    }
    strlist_add(runnable, tools->real_node);
    strlist_add(readable, tools->npm_folder);
    /* npm reads it to tell glibc from musl. */
    strlist_add(readable, "/usr/bin/ldd");
}

static void add_file(StrList *files, const char *name, const Buf *content)
{
    strlist_add(files, name);
    strlist_add(files, buf_span(content).data);
}

static bool on_output(void *context, Span output)
{
    Listener *listener = context;
    npm_log_add(&listener->log, output);
    listener->result = npm_hook_serve(&listener->hook, output, &listener->error);
    return listener->result == 0;
}

static void describe(void *context, Buf *out)
{
    const Listener *listener = context;
    buf_printf(out, "after %zu requests to the registry", listener->log.requests);
}

int npm_run(const NpmJob *job, char *const *arguments, json_t *locked, Error *err)
{
    AUTO_STRLIST StrList argv = {0};
    AUTO_STRLIST StrList env = {0};
    AUTO_STRLIST StrList runnable = {0};
    AUTO_STRLIST StrList readable = {0};
    AUTO_STRLIST StrList files = {0};
    add_command(job, arguments, &argv, &env);
    add_mounts(job->request->tools, &runnable, &readable);
    add_file(&files, NPMRC, &job->config->npmrc);
    add_file(&files, CA, &job->config->ca);
    add_file(&files, EXTRA_CA, &job->config->extra_ca);
    strlist_add_all(&files, (char *[]){HOOK, (char *)NPM_HOOK_SCRIPT, NULL});
    strlist_add(&readable, job->store->folder);

    AUTO(listener_free) Listener listener = {0};
    listener.hook = (NpmHook){
        .store = job->store,
        .cache = job->cache,
        .root = locked ? job->project : job->cache,
        .jail_root = locked ? FETCH_PROJECT : FETCH_CACHE,
        .locked = locked,
    };
    const FetchJob fetch = {
        .label = "npm",
        .argv = &argv,
        .env = &env,
        .runnable = &runnable,
        .readable = &readable,
        .files = &files,
        .project = job->project,
        .cache = job->cache,
        .routes = &job->config->registries,
        .on_output = on_output,
        .describe = describe,
        .context = &listener,
        .registry = "npm registry",
        .blocked_fix = "Only the registries in your npm settings can be reached. If you trust this "
                       "host, name it in ~/.npmrc as the registry of a scope.",
        .unreachable_fix = "Check your network, and registry and https-proxy in ~/.npmrc. Only a "
                           "server's first start needs them.",
    };
    int r = npm_hook_start(&listener.hook, err);
    int status = r < 0 ? r : fetch_run(&fetch, err);
    if (listener.result < 0) {
        *err = listener.error;
        return listener.result;
    }
    if (status < 0 || (status == 0 && !npm_log_is_bad(&listener.log)))
        return status;
    return npm_log_explain(&listener.log, job->request->specs, job->newest != 0, status, err);
}
