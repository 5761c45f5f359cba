#include "package/toolchain.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/places.h"
#include "base/text.h"
#include "package/environment.h"
#include "package/locate.h"
#include "package/managers.h"
#include "package/script.h"
#include "package/system.h"

enum {
    /* The kernel's own limits. */
    MAX_LINKS = 40,
    MAX_INTERPRETERS = 4,
    SHEBANG_BYTES = 256,
};

static bool is_visible(const Policy *policy, const Launch *launch, const char *path)
{
    for (size_t i = 0; i < policy->grant_count; i++) {
        const Grant *grant = &policy->grants[i];
        if (path_beneath(grant->path, path) || (grant->alias && path_beneath(grant->alias, path)))
            return true;
    }
    return system_shows(launch, path);
}

bool toolchain_is_kept(const Policy *policy, const char *path)
{
    STRLIST_FOREACH (folder, &policy->keep)
        if (path_beneath(folder, path))
            return true;
    return false;
}

static bool is_project(const char *folder)
{
    /* A package inside node_modules needs its neighbours. */
    if (strstr(folder, "/node_modules/"))
        return false;
    return folder_has(folder, "package.json") || folder_has(folder, "pyproject.toml") ||
           folder_has(folder, "pyvenv.cfg") || folder_has(folder, "node_modules");
}

/* The project that holds `path`, else `path` itself. Never the home folder or one above it. */
static char *narrowest_grant(const char *path)
{
    AUTO_FREE char *folder = xstrdup(path);
    while (folder[0] && !place_holds_home(folder)) {
        if (is_project(folder))
            return MOVE_PTR(folder);
        *strrchr(folder, '/') = '\0';
    }
    return xstrdup(path);
}

static int refuse_unseen(const char *path, Error *err)
{
    AUTO_FREE char *grant = narrowest_grant(path);
    AUTO_FREE char *word = text_shell_word(grant);
    (void)error_usage(err, -EACCES, "the sandbox cannot see %s, because nothing grants it", path);
    return error_fix(err, -EACCES, "To let it read that, add: --read %s", word);
}

/* Makes the guest's `from` lead to `to`, as links in its folders do on the host. */
static void bridge(const Policy *policy, const char *from, const char *to, Launch *launch)
{
    if (strcmp(from, to) == 0 || is_visible(policy, launch, from))
        return;
    strlist_add(&launch->links, from);
    strlist_add(&launch->links, to);
}

/* Where the link `path` leads next, or NULL if it is none. */
static char *follow_link(const char *path)
{
    char content[PATH_MAX] = "";
    if (readlink(path, content, sizeof(content) - 1) <= 0)
        return NULL;
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *whole = content[0] == '/' ? xstrdup(content) : path_join(folder, content);
    return MOVE_PTR(whole);
}

static bool has_grant_beneath(const Policy *policy, const char *folder)
{
    for (size_t i = 0; i < policy->grant_count; i++)
        if (path_beneath(folder, policy->grants[i].path))
            return true;
    return false;
}

/* Where the user has not left it to us to share a virtual environment, they may have a reason. */
static int check_editables(const Policy *policy, const Environment *environment, bool is_needed,
                           const Launch *launch, Error *err)
{
    AUTO_STRLIST StrList folders = {0};
    AUTO_BUF Buf options = {0};
    environment_editables(environment, &folders);
    STRLIST_FOREACH (folder, &folders) {
        if (is_visible(policy, launch, folder) || has_grant_beneath(policy, folder))
            continue;
        AUTO_FREE char *word = text_shell_word(folder);
        buf_printf(&options, " --read %s", word);
    }
    if (options.size == 0)
        return 0;
    if (!is_needed) {
        notice("%s has an editable install that the sandbox cannot see. If it is needed, add:%s",
               environment->folder, options.data);
        return 0;
    }
    (void)error_usage(err, -EACCES,
                      "%s has an editable install, whose source the sandbox cannot see",
                      environment->folder);
    return error_fix(err, -EACCES, "To let it read that, add:%s", options.data);
}

static void share_environment(const Policy *policy, const Environment *environment, Launch *launch)
{
    environment_withhold(environment, launch);
    if (!is_visible(policy, launch, environment->folder))
        environment_share(environment, launch);
}

/* Shares the toolchain that holds `path`, if there is one. */
static void share_toolchain(const Policy *policy, const char *path, Launch *launch)
{
    AUTO(environment_free) Environment environment = environment_of(path);
    if (environment.kind) {
        share_environment(policy, &environment, launch);
    } else if (!system_shows(launch, path)) {
        AUTO_FREE char *prefix = managers_prefix_of(path);
        if (prefix && !managers_is_conda(prefix) && !is_visible(policy, launch, prefix))
            system_share_prefix(launch, prefix);
    }

    AUTO_FREE char *spelled = NULL;
    AUTO(environment_free) Environment base = {0};
    if (environment.kind == ENVIRONMENT_VIRTUAL)
        base = environment_base(&environment, &spelled);
    if (base.kind) {
        share_environment(policy, &base, launch);
        bridge(policy, spelled, base.folder, launch);
    }
}

/* Shows the guest each step from `program` to the file that it names. */
static int show_program(const Policy *policy, const char *program, Launch *launch, Error *err)
{
    AUTO_FREE char *path = xstrdup(program);
    for (int step = 0; step < MAX_LINKS; step++) {
        share_toolchain(policy, path, launch);

        AUTO_FREE char *target = follow_link(path);
        AUTO_FREE char *next = target ? locate_folder_of(target) : NULL;
        if (!is_visible(policy, launch, path)) {
            /* A lone link can be made again, but a virtual environment is more than its link. */
            AUTO_FREE char *folder = path_parent(path);
            if (!next || folder_has(folder, "../pyvenv.cfg"))
                return refuse_unseen(path, err);
            bridge(policy, path, next, launch);
        } else if (next) {
            AUTO_FREE char *spelled = path_absolute("/", target);
            bridge(policy, spelled, next, launch);
        }
        if (!next)
            return 0;
        free(path);
        path = MOVE_PTR(next);
    }
    return error_sys(err, -ELOOP, "cannot follow %s", program);
}

void toolchain_add_to_path(Launch *launch, const char *folder)
{
    const char *path = strlist_get_variable(&launch->env, "PATH");
    AUTO_FREE char *list = xasprintf(":%s:", path);
    AUTO_FREE char *entry = xasprintf(":%s:", folder);
    if (strstr(list, entry) || strchr(folder, ':'))
        return;
    AUTO_FREE char *assignment = xasprintf("PATH=%s:%s", folder, path);
    strlist_set_variable(&launch->env, assignment);
}

static char *interpreter_of(const char *program)
{
    char head[SHEBANG_BYTES];
    AUTO_CLOSE int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof(head));
    return size > 0 ? script_interpreter((Span){head, (size_t)size}) : NULL;
}

/* Python looks for pyvenv.cfg beside the path that it was started by, so that must lead on. */
static void bridge_interpreter(const Policy *policy, const char *spelled, const char *real,
                               Launch *launch)
{
    AUTO_FREE char *spelled_top = path_absolute(spelled, "../..");
    AUTO_FREE char *top = realpath(spelled_top, NULL);
    AUTO(environment_free) Environment environment = environment_of(real);
    if (top && environment.kind && strcmp(top, environment.folder) == 0)
        bridge(policy, spelled_top, top, launch);
    bridge(policy, spelled, real, launch);
}

/*
 * Does what activating the environment of `program` would, if it has one. Its Python is shown even
 * if no "#!" line names it: where a path is long or has spaces, installers go through /bin/sh.
 */
static int enter_environment(const Policy *policy, const char *program, Launch *launch, Error *err)
{
    AUTO(environment_free) Environment environment = environment_of(program);
    AUTO_FREE char *real = environment.kind ? NULL : realpath(program, NULL);
    if (real)
        environment = environment_of(real);
    bool is_virtual = environment.kind == ENVIRONMENT_VIRTUAL;
    const char *variable = is_virtual ? "VIRTUAL_ENV" : "CONDA_PREFIX";
    if (!environment.kind || strlist_get_variable(&launch->env, variable))
        return 0;
    strlist_take(&launch->env, xasprintf("%s=%s", variable, environment.folder));

    AUTO_FREE char *folder = path_join(environment.folder, "bin");
    AUTO_FREE char *python = path_join(folder, "python");
    toolchain_add_to_path(launch, folder);
    int r = is_virtual && access(python, X_OK) == 0 ? show_program(policy, python, launch, err) : 0;
    if (r < 0)
        return r;
    AUTO_FREE char *library = is_virtual ? environment_base_library(&environment) : NULL;
    if (library && !is_visible(policy, launch, library))
        return refuse_unseen(library, err);
    bool is_needed = is_virtual && system_shows(launch, folder);
    return check_editables(policy, &environment, is_needed, launch, err);
}

int toolchain_add(const Policy *policy, const char *program, Launch *launch, Error *err)
{
    AUTO_FREE char *path = xstrdup(program);
    bool found_by_name = false;
    for (int depth = 0; depth <= MAX_INTERPRETERS; depth++) {
        int r = show_program(policy, path, launch, err);
        if (r == 0)
            r = enter_environment(policy, path, launch, err);
        if (r < 0)
            return r;
        AUTO_FREE char *folder = path_parent(path);
        AUTO_FREE char *prefix = managers_prefix_of(path);
        bool in_toolchain =
            prefix || folder_has(folder, "../pyvenv.cfg") || folder_has(folder, "../conda-meta");
        if (in_toolchain || found_by_name)
            toolchain_add_to_path(launch, folder);

        AUTO_FREE char *interpreter = interpreter_of(path);
        if (!interpreter)
            break;
        char *next = NULL;
        r = locate_program(interpreter, policy->cwd, in_toolchain ? folder : NULL, &next, err);
        if (r < 0)
            return error_wrap(err, r, "%s needs an interpreter", path);
        found_by_name = !strchr(interpreter, '/');
        if (!found_by_name) {
            AUTO_FREE char *spelled = path_absolute(policy->cwd, interpreter);
            bridge_interpreter(policy, spelled, next, launch);
        }
        free(path);
        path = next;
    }
    return 0;
}

int toolchain_check_script(const Policy *policy, Launch *launch, size_t index, char **ret_real,
                           Error *err)
{
    char **argument = &launch->argv.items[index];
    AUTO_FREE char *typed = path_absolute(policy->cwd, *argument);
    AUTO_FREE char *with_ending = xasprintf("%s.js", typed);
    AUTO_FREE char *real = realpath(typed, NULL) ?: realpath(with_ending, NULL);
    /* The guest has a /dev and a /proc of its own. */
    if (!real || toolchain_is_kept(policy, typed) || path_beneath("/dev", typed) ||
        path_beneath("/proc", typed)) {
        *ret_real = MOVE_PTR(typed);
        return 0;
    }
    if (!is_visible(policy, launch, real))
        return refuse_unseen(real, err);
    if (!is_visible(policy, launch, typed)) {
        /* It was named through a link that the guest does not have. */
        free(*argument);
        *argument = xstrdup(real);
    }
    *ret_real = MOVE_PTR(real);
    return 0;
}
