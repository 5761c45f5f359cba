#include "image/image.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "audit/moment.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "image/accounts.h"
#include "image/image_config.h"
#include "image/pull.h"
#include "package/contents.h"
#include "package/name.h"
#include "package/stages.h"

/* The one entry of a lock. */
#define LOCK_KEY "image"
/* In the tree. The guest sees only the second. */
#define TREE_CONFIG "config.json"
#define TREE_ROOT "root"

typedef struct {
    const Policy *policy;
    ImageOrigin origin;
} Image;

static void image_free(Image *image)
{
    image_origin_free(&image->origin);
}

static char *integrity_of(const char *digest)
{
    return contents_integrity(digest + strlen(DIGEST_PREFIX));
}

static json_t *packages_for(const Image *image, const char *digest)
{
    const ImageOrigin *origin = &image->origin;
    AUTO_FREE char *name = origin->kind == IMAGE_IN_REGISTRY
                               ? xstrdup(origin->place)
                               : name_make(path_name(origin->place), NULL);
    AUTO_FREE char *integrity = integrity_of(digest);
    return json_pack("{s{ss ss ss}}", LOCK_KEY, "name", name, "version", digest, "integrity",
                     integrity);
}

static const char *locked_digest(const json_t *packages)
{
    return json_text(json_object_get(packages, LOCK_KEY), "version");
}

static int check_age(const ImageConfig *config, time_t newest, Error *err)
{
    if (newest == 0 || (config->built != 0 && config->built <= newest))
        return 0;
    AUTO_BUF Buf built = {0};
    moment_format((int64_t)config->built * 1000, &built);
    if (config->built == 0)
        error_record(err, -EPERM, "it does not say when it was built, and a least age is set");
    else
        error_record(err, -EPERM, "it is too young: by its author's word, it was built at %s UTC",
                     built.data);
    return error_fix(err, -EPERM, "Name an older tag, or lower --min-release-age.");
}

static int resolve(void *context, const Workshop *shop, json_t **ret_packages, Error *err)
{
    const Image *image = context;
    AUTO(pulled_image_free) PulledImage pulled = {0};
    AUTO(image_config_free) ImageConfig config = {0};
    int r = image_pull(image->policy, &image->origin, NULL, shop->downloads, &pulled, err);
    if (r == 0)
        r = image_config_parse(buf_span(&pulled.config), &config, err);
    if (r == 0)
        r = check_age(&config, shop->newest, err);
    if (r == 0)
        *ret_packages = packages_for(image, pulled.digest);
    else
        (void)tree_remove(AT_FDCWD, shop->downloads);
    return r;
}

static int check(void *context, json_t *packages, json_t **ret_packages, Error *err)
{
    const char *digest = locked_digest(packages);
    if (!image_digest_is_valid(digest))
        return error_set(err, -EBADMSG, "it names no image by its SHA-256 digest");
    AUTO_FREE char *integrity = integrity_of(digest);
    const char *given = json_text(json_object_get(packages, LOCK_KEY), "integrity");
    if (given && strcmp(given, integrity) != 0)
        return error_set(err, -EBADMSG, "the image's version and integrity differ");
    *ret_packages = packages_for(context, digest);
    return 0;
}

static int fill_tree(const PulledImage *pulled, const char *tree, Error *err)
{
    AUTO_FREE char *root = path_join(tree, TREE_ROOT);
    AUTO_FREE char *config = path_join(tree, TREE_CONFIG);
    if (mkdir(root, 0755) < 0 || chmod(root, 0755) < 0)
        return error_sys(err, -errno, "cannot make the folder %s", root);
    int r = image_unpack(pulled, root, err);
    return r < 0 ? r : file_replace(config, buf_span(&pulled->config), err);
}

static int install(void *context, const Workshop *shop, json_t *packages, Scripts *ret_scripts,
                   Error *err)
{
    const Image *image = context;
    *ret_scripts = SCRIPTS_NONE;
    AUTO(pulled_image_free) PulledImage pulled = {0};
    int r = image_pull(image->policy, &image->origin, locked_digest(packages), shop->downloads,
                       &pulled, err);
    if (r == 0)
        r = fill_tree(&pulled, shop->tree, err);
    /* skopeo cannot resume, and a bad copy must not stick. */
    if (r < 0)
        (void)tree_remove(AT_FDCWD, shop->downloads);
    return r;
}

static int program(void *context, json_t *packages, char **ret_path, Error *err)
{
    (void)context;
    (void)packages;
    (void)err;
    *ret_path = xstrdup(TREE_CONFIG);
    return 0;
}

static int use_tree(const Policy *policy, const char *tree, Launch *launch, Error *err)
{
    AUTO_FREE char *root = path_join(tree, TREE_ROOT);
    AUTO_FREE char *path = path_join(tree, TREE_CONFIG);
    AUTO_BUF Buf text = {0};
    AUTO(image_config_free) ImageConfig config = {0};
    int r = file_read(path, IMAGE_MAX_JSON_BYTES, &text, err);
    if (r == 0 && (r = image_config_parse(buf_span(&text), &config, err)) < 0)
        return error_wrap(err, r, "cannot run the image");
    if (r == 0)
        r = image_config_command(&config, policy, &launch->argv, err);
    if (r == 0)
        r = accounts_apply(policy->user ?: config.user, root, launch, err);
    if (r < 0)
        return r;
    launch->is_image = true;
    launch->cwd = MOVE_PTR(config.cwd);
    strlist_add_all(&launch->env, config.env.items);
    files_setup_add(&launch->files, SHARE_SYSTEM, root, "/");
    return 0;
}

int image_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch, Error *err)
{
    static const PackageSource SOURCE = {"oci", resolve, check, install, program};
    AUTO(image_free) Image image = {policy};
    int r = image_origin_parse(policy->image, &image.origin, err);
    if (r < 0)
        return r;
    /* Not by tag, so that kept folders outlast an upgrade. */
    const char *place = image.origin.place;
    launch->name = name_make(path_name(place), place);
    AUTO_FREE char *label = xasprintf("%s%s", place, image.origin.choice);
    const PrepareRequest request = {
        .policy = policy,
        .options = options,
        .source = &SOURCE,
        .context = &image,
        .label = label,
        .spec = policy->image,
    };
    AUTO(prepared_free) Prepared prepared = {0};
    r = stages_run(&request, launch, &prepared, err);
    return r < 0 ? r : use_tree(policy, prepared.tree, launch, err);
}
