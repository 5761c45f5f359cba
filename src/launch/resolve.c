#include "launch/resolve.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/path.h"
#include "image/image.h"
#include "package/lock_file.h"
#include "package/npx.h"
#include "package/program.h"
#include "package/system.h"
#include "python/tool.h"
#include "wasm/module.h"
#include "wasm/resolve.h"

static int resolve_by_kind(const Policy *policy, const LaunchOptions *options, Launch *launch,
                           Error *err)
{
    if (policy->image)
        return image_resolve(policy, options, launch, err);
    if (policy->command.count == 0)
        return error_usage(err, -EINVAL, "there is no command to run");
    if (wasm_is_module(policy->command.items[0]))
        return wasm_resolve(policy, options, launch, err);
    system_share(launch);

    if (npx_line_matches(&policy->command))
        return npx_resolve(policy, options, launch, err);
    if (python_command_matches(&policy->command))
        return python_tool_resolve(policy, options, launch, err);

    return program_resolve(policy, launch, err);
}

int launch_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch, Error *err)
{
    int r = resolve_by_kind(policy, options, launch, err);
    if (r < 0)
        return r;
    if (policy->name) {
        free(launch->name);
        launch->name = xstrdup(policy->name);
    }
    launch->lock = launch->lock ?: lock_file_name(launch->name, NULL);
    launch->packages = launch->packages ?: xstrdup("[]");
    /* The stages have seen to a package's. */
    if (policy->lock && !launch->package_type)
        return lock_file_share(launch->name, policy->lock, &launch->lock, err);
    return 0;
}
