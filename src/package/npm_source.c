#include "package/npm_source.h"

#include <fcntl.h>

#include "base/file.h"
#include "package/download.h"
#include "package/install_scripts.h"
#include "package/lock.h"

static int load_config(const NpmRequest *request, NpmConfig *config, Error *err)
{
    int r = npm_config_load(request->tools, config, err);
    return r < 0 ? r : npm_config_add_policy(config, request->policy, err);
}

static int resolve(void *context, const Workshop *shop, json_t **ret_packages, Error *err)
{
    const NpmRequest *request = context;
    AUTO(npm_config_free) NpmConfig config = {0};
    const NpmJob job = {request->tools, &config, request->spec, shop->tree, shop->downloads};
    json_auto_t *lock = NULL;
    int r = load_config(request, &config, err);
    if (r == 0)
        r = download_resolve(&job, &lock, err);
    if (r == 0)
        *ret_packages = json_incref(lock_packages(lock));
    return r;
}

static int check(void *context, json_t *packages, json_t **ret_packages, Error *err)
{
    const NpmRequest *request = context;
    json_auto_t *lock = json_pack("{sO*}", "packages", packages);
    int r = lock_check_tree(lock, request->spec, err);
    if (r == 0)
        *ret_packages = json_incref(lock_packages(lock));
    return r;
}

static int unpack(const NpmRequest *request, const Workshop *shop, json_t *packages, Error *err)
{
    AUTO(npm_config_free) NpmConfig config = {0};
    const NpmJob job = {request->tools, &config, request->spec, shop->tree, shop->downloads};
    int r = load_config(request, &config, err);
    if (r < 0)
        return r;
    r = download_install(&job, packages, true, err);
    /* What an earlier attempt heard from the registry may be out of date, and must not stick. */
    if (r < 0 && shop->resumes && tree_remove(AT_FDCWD, shop->tree) == 0 &&
        folder_make(AT_FDCWD, shop->tree, 0755) == 0)
        r = download_install(&job, packages, false, err);
    return r;
}

static int install(void *context, const Workshop *shop, json_t *packages, Scripts *ret_scripts,
                   Error *err)
{
    const NpmRequest *request = context;
    AUTO_STRLIST StrList names = {0};
    int r = unpack(request, shop, packages, err);
    if (r == 0)
        r = install_scripts_find(shop->tree, packages, &names, err);
    *ret_scripts = SCRIPTS_NONE;
    if (r < 0 || names.count == 0)
        return r;
    *ret_scripts = request->policy->ignore_scripts ? SCRIPTS_IGNORED : SCRIPTS_RAN;
    if (*ret_scripts == SCRIPTS_IGNORED)
        return 0;
    return install_scripts_run(request->policy, request->options, request->tools, shop->tree,
                               &names, err);
}

static int program(void *context, json_t *packages, char **ret_path, Error *err)
{
    const NpmRequest *request = context;
    return lock_choose_bin(packages, request->spec, ret_path, err);
}

const PackageSource NPM_SOURCE = {"npm", resolve, check, install, program, lock_package_name};
