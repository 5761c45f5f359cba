#include "python/tool.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/sys.h"
#include "python/helper_run.h"
#include "python/interpreters.h"
#include "python/pins.h"

typedef struct {
    const Policy *policy;
    const LaunchOptions *options;
    PythonCommand command;
    StrList pythons;
} Tool;

static void tool_free(Tool *tool)
{
    python_command_free(&tool->command);
    strlist_free(&tool->pythons);
}

static int refuse_series(const char *series, Error *err)
{
    error_record(err, -ENOEXEC, "the lock is for Python %s, which is not installed", series);
    return error_fix(err, -ENOEXEC, "Install it, or lock anew with: prepare --update");
}

/* Runs the helper with one Python after another. If all are unfit, the first one's error stays. */
static int try_pythons(const Tool *tool, HelperJob job, json_t **ret_result, Error *err)
{
    AUTO(python_indexes_free) PythonIndexes indexes = {0};
    int r = python_indexes_load(&tool->command, tool->policy, &indexes, err);
    if (r < 0)
        return r;
    job.policy = tool->policy;
    job.options = tool->options;
    job.command = &tool->command;
    job.indexes = &indexes;

    const char *series = job.packages ? python_pins_series(job.packages) : NULL;
    Error first = {0};
    STRLIST_FOREACH (python, &tool->pythons) {
        if (series && strcmp(interpreter_series(python), series) != 0)
            continue;
        job.python = python;
        r = helper_run(&job, ret_result, err);
        if (r != -ENOEXEC)
            return r;
        first = first.code ? first : *err;
    }
    *err = first;
    return first.code ? -ENOEXEC : refuse_series(series ?: "3", err);
}

static int resolve(void *context, const Workshop *shop, json_t **ret_packages, Error *err)
{
    int r = try_pythons(context, (HelperJob){.shop = shop, .newest_only = true}, ret_packages, err);
    if (r != -ENOEXEC)
        return r;
    const Error why = *err;
    r = try_pythons(context, (HelperJob){.shop = shop}, ret_packages, err);
    if (r == 0)
        notice("took an older release, since %s", why.text);
    return r;
}

static int check(void *context, json_t *packages, json_t **ret_packages, Error *err)
{
    const Tool *tool = context;
    return python_pins_check(&tool->command, packages, ret_packages, err);
}

static int install(void *context, const Workshop *shop, json_t *packages, Scripts *ret_scripts,
                   Error *err)
{
    json_auto_t *nothing = NULL;
    *ret_scripts = python_pins_need_build(packages) ? SCRIPTS_RAN : SCRIPTS_NONE;
    return try_pythons(context, (HelperJob){.shop = shop, .packages = packages}, &nothing, err);
}

static bool has_program(int tree_fd, const char *name)
{
    AUTO_FREE char *path = path_join("bin", name);
    AUTO_CLOSE int fd = sys_open_beneath(tree_fd, path, O_PATH | O_NOFOLLOW, 0);
    return fd >= 0;
}

static int add_program(const PythonCommand *command, const char *tree, Launch *launch, Error *err)
{
    AUTO_CLOSE int tree_fd = sys_open_canonical(tree, O_PATH | O_DIRECTORY);
    AUTO_BUF Buf own = {0};
    const char *program = command->program;
    if (!program || !has_program(tree_fd, program)) {
        (void)json_read_beneath(tree_fd, "commands", &own);
        bool is_alone = own.size > 0 && !strpbrk(own.data, " /");
        program = command->program_is_guess && is_alone ? own.data : NULL;
    }
    if (program) {
        strlist_take(&launch->argv, path_join(PACKAGE_GUEST_PATH "/bin", program));
        return 0;
    }
    error_record(err, -ENOENT, "the package has no command %s; it has: %s",
                 command->program ?: "that stands out", own.size ? own.data : "none");
    err->status = STATUS_NOT_FOUND;
    return error_fix(err, -ENOENT, "Choose one with: %s PACKAGE COMMAND",
                     command->is_pipx ? "pipx run --spec" : "uvx --from");
}

static int use_tree(const Tool *tool, const Prepared *prepared, Launch *launch, Error *err)
{
    const char *series = python_pins_series(prepared->packages);
    STRLIST_FOREACH (python, &tool->pythons) {
        if (strcmp(interpreter_series(python), series) != 0)
            continue;
        int r = add_program(&tool->command, prepared->tree, launch, err);
        strlist_add_all(&launch->argv, tool->policy->command.items + tool->command.arguments);
        return r < 0 ? r : helper_share_tree(tool->policy, python, prepared->tree, launch, err);
    }
    return refuse_series(series, err);
}

int python_tool_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch,
                        Error *err)
{
    static const PackageSource PYPI = {
        .type = "pypi",
        .resolve = resolve,
        .check = check,
        .install = install,
    };
    AUTO(tool_free) Tool tool = {policy, options};
    int r = python_command_parse(&policy->command, &tool.command, err);
    if (r == 0)
        r = interpreters_find(tool.command.python, policy->cwd, &tool.pythons, err);
    if (r < 0)
        return r;

    launch->name = python_command_name(&tool.command);
    const Requirement *package = tool.command.requirements;
    AUTO_FREE char *spec = python_command_spec(&tool.command);
    const PrepareRequest request = {
        .policy = policy,
        .options = options,
        .source = &PYPI,
        .context = &tool,
        .label = package->name[0] ? package->name : package->url,
        .spec = spec,
    };
    AUTO(prepared_free) Prepared prepared = {0};
    r = stages_run(&request, launch, &prepared, err);
    return r < 0 ? r : use_tree(&tool, &prepared, launch, err);
}
