#include "cli/wrap_plan.h"

#include <errno.h>
#include <sys/auxv.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/places.h"
#include "base/text.h"
#include "policy/homes.h"
#include "policy/nearest.h"
#include "policy/policy.h"

/* Folders under /run/user go at logout, and version managers put their links there. */
static bool is_lasting_link(const char *path, const char *real)
{
    AUTO_FREE char *target = realpath(path, NULL);
    return path[0] == '/' && !path_beneath("/run/user", path) &&
           strcmp(path_name(path), "fourwalls") == 0 && target && strcmp(target, real) == 0;
}

/* The file itself may be in a folder of its version. An upgrade then moves the link to it. */
static int find_program(char **ret_path, Error *err)
{
    AUTO_FREE char *real = NULL;
    int r = place_program(&real, err);
    if (r < 0)
        return r;
    AUTO_STRLIST StrList candidates = {0};
    AUTO_FREE char *search = xstrdup(getenv("PATH") ?: "");
    char *rest = search;
    for (const char *folder; (folder = strsep(&rest, ":"));)
        if (folder[0] == '/')
            strlist_take(&candidates, path_absolute(folder, "fourwalls"));
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    const char *started_as = (const char *)getauxval(AT_EXECFN);
    if (started_as)
        strlist_take(&candidates, path_absolute(cwd ?: "/", started_as));
    STRLIST_FOREACH (path, &candidates) {
        if (is_lasting_link(path, real)) {
            *ret_path = xstrdup(path);
            return 0;
        }
    }
    *ret_path = MOVE_PTR(real);
    return 0;
}

static int check_tier(const char *name, Error *err)
{
    for (Isolation tier = ISOLATION_AUTO; tier <= ISOLATION_WASM; tier++)
        if (strcmp(name, isolation_name(tier)) == 0)
            return 0;
    return error_usage(err, -EINVAL, "--isolation takes auto, kvm, emulated or wasm");
}

static int add_options(const Arguments *arguments, StrList *options, Error *err)
{
    const char *tier = arguments_value(arguments, "isolation");
    if (tier && check_tier(tier, err) < 0)
        return err->code;
    if (tier)
        strlist_add_all(options, (char *[]){"--isolation", (char *)tier, NULL});
    return homes_add_options(options, err);
}

static int list_configs(const Arguments *arguments, StrList *paths, Error *err)
{
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    if (arguments->operands.count == 0)
        return client_configs_find(cwd ?: "/", paths, err);
    AUTO_STRLIST StrList seen = {0};
    STRLIST_FOREACH (operand, &arguments->operands) {
        AUTO_FREE char *path = path_absolute(cwd ?: "/", operand);
        char *real = realpath(path, NULL) ?: xstrdup(path);
        if (!strlist_has(&seen, real))
            strlist_add(paths, path);
        strlist_take(&seen, real);
    }
    return 0;
}

static void read_file(WrapFile *file)
{
    Error why = {0};
    if (client_config_read(file->path, &file->config, &why) == 0)
        return;
    file->reason = xstrdup(why.text);
    file->fix = xstrdup(why.fix);
}

static int check_name(const WrapPlan *plan, const char *name, Error *err)
{
    Nearest nearest = {.typed = name};
    for (const WrapFile *file = plan->files; file < plan->files + plan->count; file++) {
        /* It may be in there, and the file's own fault says more. */
        if (file->reason)
            return 0;
        for (size_t i = 0; i < file->config.count; i++) {
            if (strcmp(file->config.entries[i].name, name) == 0)
                return 0;
            nearest_offer(&nearest, file->config.entries[i].name);
        }
    }
    int r = error_usage(err, -ENOENT, "no config has a server named \"%.200s\"", name);
    if (!nearest.name)
        return error_fix(err, r, "Name the config that has it: fourwalls wrap CONFIG");
    return error_fix(err, r, "The nearest is \"%.200s\". For all of them, run: fourwalls doctor",
                     nearest.name);
}

static void add_servers(WrapPlan *plan, WrapFile *file, const StrList *names)
{
    for (size_t i = 0; i < file->config.count; i++) {
        const ClientEntry *entry = &file->config.entries[i];
        if (names->count > 0 && !strlist_has(names, entry->name))
            continue;
        WrapServer *server = ARRAY_PUSH(file->servers, file->count);
        server->entry = entry;
        if (client_entry_is_wrapped(entry)) {
            server->state = WRAP_ALREADY;
            continue;
        }
        Error why = {0};
        if (conversion_make(&plan->conversions, &file->config, i, &server->conversion, &why) < 0)
            wrap_server_leave(server, WRAP_LEFT, &why);
    }
}

/* What cannot be shown or saved is not begun. */
static void add_diff(WrapFile *file)
{
    AUTO_FREE Rewrite *borrowed = NULL;
    size_t count = 0;
    for (size_t i = 0; i < file->count; i++)
        if (file->servers[i].state == WRAP_PLANNED)
            *ARRAY_PUSH(borrowed, count) = file->servers[i].conversion.rewrite;
    Error why = {0};
    if (count == 0 || (client_config_check_writable(&file->config, &why) == 0 &&
                       rewrite_show(&file->config, borrowed, count, &file->diff, &why) == 0))
        return;
    buf_free(&file->diff);
    for (size_t i = 0; i < file->count; i++)
        if (file->servers[i].state == WRAP_PLANNED)
            wrap_server_leave(&file->servers[i], WRAP_FAILED, &why);
}

int wrap_plan_make(const Arguments *arguments, WrapPlan *plan, Error *err)
{
    AUTO_STRLIST StrList paths = {0};
    int r = add_options(arguments, &plan->conversions.options, err);
    if (r == 0)
        r = find_program(&plan->program, err);
    if (r == 0)
        r = list_configs(arguments, &paths, err);
    if (r < 0)
        return r;
    plan->conversions.program = plan->program;
    plan->files = xcalloc(paths.count + 1, sizeof(WrapFile));
    STRLIST_FOREACH (path, &paths) {
        WrapFile *file = &plan->files[plan->count++];
        file->path = xstrdup(path);
        read_file(file);
    }

    AUTO_STRLIST StrList names = {0};
    arguments_values(arguments, "server", &names);
    STRLIST_FOREACH (name, &names) {
        r = check_name(plan, name, err);
        if (r < 0)
            return r;
    }
    for (WrapFile *file = plan->files; file < plan->files + plan->count; file++) {
        if (!file->reason)
            add_servers(plan, file, &names);
        add_diff(file);
    }
    return 0;
}

static void server_free(WrapServer *server)
{
    conversion_free(&server->conversion);
    free(server->reason);
    free(server->fix);
    strlist_free(&server->said);
    strlist_free(&server->warnings);
}

void wrap_plan_free(WrapPlan *plan)
{
    for (size_t at = 0; at < plan->count; at++) {
        WrapFile *file = &plan->files[at];
        for (size_t i = 0; i < file->count; i++)
            server_free(&file->servers[i]);
        free(file->servers);
        client_config_free(&file->config);
        buf_free(&file->diff);
        free(file->path);
        free(file->reason);
        free(file->fix);
    }
    free(plan->files);
    conversions_free(&plan->conversions);
    free(plan->program);
}

size_t wrap_file_count(const WrapFile *file, WrapState state)
{
    size_t count = 0;
    for (size_t i = 0; i < file->count; i++)
        count += file->servers[i].state == state;
    return count;
}

size_t wrap_plan_count(const WrapPlan *plan, WrapState state)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++)
        count += wrap_file_count(&plan->files[i], state);
    return count;
}

void wrap_server_leave(WrapServer *server, WrapState state, const Error *why)
{
    server->state = state;
    server->reason = xstrdup(why->text);
    server->fix = xstrdup(why->fix);
}
