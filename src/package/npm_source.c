#include "package/npm_source.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "package/download.h"
#include "package/install_scripts.h"
#include "package/lock.h"

/* What the runs of npm in one stage share. */
typedef struct {
    NpmConfig config;
    OriginStore store;
    char *cache;
    NpmJob job;
} Stage;

static void stage_free(Stage *stage)
{
    npm_config_free(&stage->config);
    origin_store_free(&stage->store);
    free(stage->cache);
}

static int stage_open(const NpmRequest *request, const Workshop *shop, Stage *stage, Error *err)
{
    stage->cache = path_join(shop->downloads, "cache");
    stage->job = (NpmJob){
        request, &stage->config, &stage->store, shop->tree, stage->cache, shop->newest,
    };
    int r = npm_config_load(request->tools, &stage->config, err);
    if (r == 0)
        r = npm_config_add_policy(&stage->config, request->policy, err);
    return r < 0 ? r : origin_store_open(request, shop->downloads, &stage->store, err);
}

static int resolve(void *context, const Workshop *shop, json_t **ret_packages, Error *err)
{
    AUTO(stage_free) Stage stage = {0};
    int r = stage_open(context, shop, &stage, err);
    return r < 0 ? r : download_resolve(&stage.job, ret_packages, err);
}

static int check(void *context, json_t *packages, json_t **ret_packages, Error *err)
{
    const NpmRequest *request = context;
    return lock_check_tree(packages, request->specs, ret_packages, err);
}

static int unpack(const NpmRequest *request, const Workshop *shop, json_t *packages, Error *err)
{
    AUTO(stage_free) Stage stage = {0};
    int r = stage_open(request, shop, &stage, err);
    if (r == 0)
        r = origin_store_fill(&stage.store, packages, err);
    if (r < 0)
        return r;
    r = download_install(&stage.job, packages, true, err);
    /* What an earlier attempt heard from the registry may be out of date, and must not stick. */
    if (r < 0 && shop->resumes && tree_remove(AT_FDCWD, shop->tree) == 0 &&
        folder_make(AT_FDCWD, shop->tree, 0755) == 0)
        r = download_install(&stage.job, packages, false, err);
    return r;
}

static int install(void *context, const Workshop *shop, json_t *packages, Scripts *ret_scripts,
                   Error *err)
{
    int r = unpack(context, shop, packages, err);
    return r < 0 ? r : install_scripts_run(context, shop->tree, packages, ret_scripts, err);
}

static int program(void *context, json_t *packages, char **ret_path, Error *err)
{
    const NpmRequest *request = context;
    return lock_choose_bin(packages, &request->specs->items[0], ret_path, err);
}

const PackageSource NPM_SOURCE = {"npm", resolve, check, install, program, lock_package_name};
