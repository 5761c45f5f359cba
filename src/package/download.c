#include "package/download.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/sys.h"
#include "base/text.h"
#include "package/fetch_run.h"
#include "package/lock.h"
#include "package/npm_hook.h"
#include "package/npm_log.h"

static int put_in_project(const NpmJob *job, const char *name, const json_t *value, Error *err)
{
    AUTO_FREE char *path = path_join(job->project, name);
    return json_save(path, value, err);
}

/* Returns the caller's own descriptor of the project folder, once npm has finished with it. */
static int run_in_project(const NpmJob *job, const json_t *manifest, char *const *arguments,
                          json_t *locked, Error *err)
{
    int r = put_in_project(job, "package.json", manifest, err);
    if (r == 0)
        r = npm_run(job, arguments, locked, err);
    if (r < 0)
        return r;
    int fd = sys_open_canonical(job->project, O_PATH | O_DIRECTORY);
    return fd < 0 ? error_sys(err, fd, "cannot open %s", job->project) : fd;
}

/* The caller's own set of the values of all dependencies. */
static json_t *collect_wishes(json_t *entries)
{
    static const char *const FIELDS[] = {"dependencies", "optionalDependencies",
                                         "peerDependencies"};
    json_t *wishes = json_object();
    const char *folder;
    const json_t *entry;
    json_object_foreach (entries, folder, entry) {
        for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
            const char *name;
            const json_t *value;
            json_object_foreach (json_object_get(entry, FIELDS[i]), name, value)
                json_object_set_new(wishes, json_string_value(value) ?: "", json_true());
        }
    }
    return wishes;
}

static int refuse_folder(const char *path, Error *err)
{
    error_record(err, -ENOTSUP, "a dependency is the folder %s, which is no package's archive",
                 path);
    return error_fix(err, -ENOTSUP,
                     "Try another version of the server, or install it yourself and run its script "
                     "with --read.");
}

/* Gives each of npm's entries that no registry has its origin and checksum. */
static int pin_origins(OriginStore *store, json_t *entries, Error *err)
{
    json_auto_t *wishes = collect_wishes(entries);
    const char *folder;
    json_t *entry;
    json_object_foreach (entries, folder, entry) {
        const char *source = json_text(entry, "resolved");
        if (json_object_get(entry, "link"))
            return refuse_folder(source ?: folder, err);
        /* An address that nothing asked for is a registry's, from some package's own lock. */
        if (!source || lock_is_bundled(folder, entry) ||
            (text_starts_with(source, "http") && !json_object_get(wishes, source)))
            continue;
        AUTO_FREE char *path = text_starts_with(source, "file:")
                                   ? path_absolute(FETCH_PROJECT, source + strlen("file:"))
                                   : NULL;
        const json_t *pin = NULL;
        int r = origin_store_get(store, path ?: source, &pin, err);
        if (r < 0)
            return r;
        json_object_update(entry, (json_t *)pin);
    }
    return 0;
}

/* Only now is the name known of a package that the command gives by its origin. */
static void mark_requested(json_t *entries, const Spec *spec, const json_t *pin)
{
    const char *name;
    const json_t *value;
    json_object_foreach (json_object_get(json_object_get(entries, ""), "dependencies"), name,
                         value) {
        AUTO_FREE char *folder = path_join("node_modules", name);
        json_t *entry = json_object_get(entries, folder);
        if (json_equal(json_object_get(entry, "origin"), json_object_get(pin, "origin")))
            json_object_set_new(entry, "requested", json_string(spec->range));
    }
}

static int read_result(const NpmJob *job, int project_fd, json_t **ret_packages, Error *err)
{
    AUTO_BUF Buf text = {0};
    int r = json_read_beneath(project_fd, "package-lock.json", &text);
    if (r < 0)
        return error_sys(err, r, "cannot read the package-lock.json that npm should have written");
    json_auto_t *theirs = NULL;
    r = json_parse(buf_span(&text), "npm's package-lock.json", &theirs, err);
    json_t *entries = json_object_get(theirs, "packages");
    lock_drop_unused(entries);
    if (r == 0)
        r = pin_origins(job->store, entries, err);
    const Specs *specs = job->request->specs;
    for (size_t i = 0; r == 0 && i < specs->count; i++) {
        const json_t *pin = NULL;
        if (!specs->items[i].name)
            r = origin_store_get(job->store, specs->items[i].range, &pin, err);
        if (pin)
            mark_requested(entries, &specs->items[i], pin);
    }
    if (r == 0)
        *ret_packages = json_incref(entries);
    return r;
}

int download_resolve(const NpmJob *job, json_t **ret_packages, Error *err)
{
    AUTO_STRLIST StrList arguments = {0};
    strlist_add_all(&arguments,
                    (char *[]){"install", "--package-lock-only", "--prefer-online", NULL});
    json_auto_t *manifest = json_pack("{s{}}", "dependencies");
    const Specs *specs = job->request->specs;
    for (const Spec *spec = specs->items; spec < specs->items + specs->count; spec++) {
        if (spec->name)
            json_object_set_new(json_object_get(manifest, "dependencies"), spec->name,
                                json_string(spec->range));
        else
            strlist_add(&arguments, spec->range);
    }
    AUTO_CLOSE int project_fd = run_in_project(job, manifest, arguments.items, NULL, err);
    return project_fd < 0 ? project_fd : read_result(job, project_fd, ret_packages, err);
}

static int check_installed(int project_fd, json_t *packages, Error *err)
{
    const char *folder;
    const json_t *entry;
    json_object_foreach (packages, folder, entry) {
        AUTO_CLOSE int fd = sys_open_beneath(project_fd, folder, O_PATH | O_DIRECTORY, 0);
        if (fd < 0 && !json_is_true(json_object_get(entry, "optional"))) {
            (void)error_sys(err, fd, "npm did not install %s", folder);
            return error_fix(err, fd, "To lock it anew, run: fourwalls prepare --update");
        }
        if (fd >= 0 && !lock_is_bundled(folder, entry) && !json_object_get(entry, HOOK_UNPACKED)) {
            error_record(err, -ENOTSUP, "npm unpacked %s itself, past our checks", folder);
            return error_fix(err, -ENOTSUP, NPM_USE_ANOTHER);
        }
    }
    /* npm's private note differs from run to run, and would be believed in place of the tree. */
    AUTO_CLOSE int modules_fd = sys_open_beneath(project_fd, "node_modules", O_PATH, 0);
    if (modules_fd >= 0)
        unlinkat(modules_fd, ".package-lock.json", 0);
    return 0;
}

int download_install(const NpmJob *job, json_t *packages, bool trust_cache, Error *err)
{
    json_auto_t *lock = lock_to_npm(packages, job->request->specs);
    int r = put_in_project(job, "package-lock.json", lock, err);
    if (r < 0)
        return r;
    const json_t *manifest = json_object_get(json_object_get(lock, "packages"), "");
    char *const arguments[] = {"ci", trust_cache ? "--prefer-offline" : NULL, NULL};
    json_auto_t *locked = json_deep_copy(packages);
    AUTO_CLOSE int project_fd = run_in_project(job, manifest, arguments, locked, err);
    return project_fd < 0 ? project_fd : check_installed(project_fd, locked, err);
}
