#include "package/npx.h"

#include "base/alloc.h"
#include "base/path.h"
#include "package/name.h"
#include "package/npm_source.h"
#include "package/toolchain.h"

static void use_tree(const Prepared *prepared, Launch *launch)
{
    files_setup_add(&launch->files, SHARE_SYSTEM, prepared->tree, PACKAGE_GUEST_PATH);
    toolchain_add_to_path(launch, PACKAGE_GUEST_PATH "/node_modules/.bin");
    strlist_take(&launch->argv, path_join(PACKAGE_GUEST_PATH, prepared->program));
}

int npx_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch, Error *err)
{
    AUTO(spec_free) Spec spec = {0};
    AUTO(npm_tools_free) NpmTools tools = {0};
    size_t rest = 0;
    int r = spec_from_npx(&policy->command, &spec, &rest, err);
    if (r == 0)
        r = npm_tools_find(policy->command.items[0], policy->cwd, &tools, err);
    if (r == 0)
        r = toolchain_add(policy, tools.node, launch, err);
    if (r < 0)
        return r;
    AUTO_FREE char *node_folder = path_parent(tools.node);
    toolchain_add_to_path(launch, node_folder);

    /* Not by version, so that kept folders outlast an upgrade. */
    launch->name = name_make(path_name(spec.name), spec.name);
    AUTO_FREE char *asked = xasprintf("%s@%s", spec.name, spec.range);
    NpmRequest npm = {policy, options, &tools, &spec};
    const PrepareRequest request = {
        .policy = policy,
        .options = options,
        .source = &NPM_SOURCE,
        .context = &npm,
        .label = spec.name,
        .spec = asked,
        .builder = tools.real_node,
    };
    AUTO(prepared_free) Prepared prepared = {0};
    r = stages_run(&request, launch, &prepared, err);
    if (r < 0)
        return r;
    use_tree(&prepared, launch);
    strlist_add_all(&launch->argv, policy->command.items + rest);
    return 0;
}
