#include "package/launch.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/path.h"
#include "package/locate.h"
#include "package/managers.h"
#include "package/name.h"
#include "package/npx.h"
#include "package/script.h"
#include "package/system.h"
#include "package/toolchain.h"

/* A toolchain's programs keep their name across its upgrades; others are known by their path. */
static char *name_of_program(const char *program)
{
    AUTO_FREE char *prefix = managers_prefix_of(program);
    AUTO_FREE char *folder = path_parent(program);
    if (prefix || path_beneath("/usr", program) || path_beneath(folder, "/bin") ||
        path_beneath(folder, "/sbin"))
        return name_make(path_name(program), NULL);
    return name_of_file(program);
}

static int resolve_command(const Policy *policy, Launch *launch, Error *err)
{
    strlist_add_all(&launch->argv, policy->command.items);
    char **program = &launch->argv.items[0];
    AUTO_FREE char *typed = path_absolute(policy->cwd, *program);
    if (strchr(*program, '/') && toolchain_is_kept(policy, typed)) {
        launch->name = name_of_file(typed);
        return 0;
    }

    char *found = NULL;
    int r = locate_program(*program, policy->cwd, NULL, &found, err);
    if (r < 0)
        return r;
    free(*program);
    *program = found;
    r = toolchain_add(policy, *program, launch, err);
    if (r < 0)
        return r;

    Script script = script_find(&launch->argv);
    if (script.index == 0) {
        launch->name = script.module ? name_make(script.module, NULL) : name_of_program(*program);
        return 0;
    }
    AUTO_FREE char *real = NULL;
    r = toolchain_check_script(policy, launch, script.index, &real, err);
    if (r == 0)
        launch->name = name_of_file(real);
    return r;
}

int launch_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch, Error *err)
{
    if (policy->command.count == 0)
        return error_usage(err, -EINVAL, "there is no command to run");
    system_share(launch);

    bool is_npx = strcmp(path_name(policy->command.items[0]), "npx") == 0;
    int r =
        is_npx ? npx_resolve(policy, options, launch, err) : resolve_command(policy, launch, err);
    if (r < 0)
        return r;
    if (policy->name) {
        free(launch->name);
        launch->name = xstrdup(policy->name);
    }
    launch->packages = launch->packages ?: xstrdup("[]");
    return 0;
}

void launch_free(Launch *launch)
{
    free(launch->name);
    strlist_free(&launch->argv);
    strlist_free(&launch->env);
    free(launch->cwd);
    files_setup_free(&launch->files);
    strlist_free(&launch->links);
    free(launch->packages);
    if (launch->holds_tree)
        close(launch->tree_fd);
    *launch = (Launch){0};
}
