#include "package/npm_guest.h"

#include "base/alloc.h"
#include "package/system.h"
#include "package/toolchain.h"

int npm_guest_run(const NpmRequest *request, const char *name, const char *folder,
                  const StrList *allow, char *const *argv, Error *err)
{
    const NpmTools *tools = request->tools;
    /* That guest gets none of the user's grants, so none can stand in for the toolchain. */
    const Policy bare = {.cwd = request->policy->cwd};
    AUTO(launch_free) Launch launch = {0};
    system_share(&launch);
    int r = toolchain_add(&bare, tools->node, &launch, err);
    if (r < 0)
        return r;
    system_share_prefix(&launch, tools->npm_folder);
    files_setup_add(&launch.files, SHARE_OWN, folder, PACKAGE_GUEST_PATH);

    launch.name = xstrdup(name);
    launch.cwd = xstrdup(PACKAGE_GUEST_PATH);
    launch.packages = xstrdup("[]");
    strlist_add_all(&launch.argv, argv);
    /* Or node-gyp would try to download Node's headers. */
    strlist_take(&launch.env, xasprintf("npm_config_nodedir=%s", tools->prefix));
    strlist_add(&launch.env, "npm_config_update_notifier=false");
    if (allow->count == 0)
        strlist_add(&launch.env, "npm_config_offline=true");

    Policy policy = *request->policy;
    policy.install_allow = *allow;
    return request->options->run_in_guest(request->options->context, &policy, &launch, err);
}
