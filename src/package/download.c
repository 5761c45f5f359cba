#include "package/download.h"

#include <errno.h>
#include <fcntl.h>

#include "base/path.h"
#include "base/sys.h"
#include "package/lock.h"

/* Takes over `value`. */
static int put_in_project(const NpmJob *job, const char *name, json_t *value, Error *err)
{
    AUTO_FREE char *path = path_join(job->project, name);
    int r = json_save(path, value, err);
    json_decref(value);
    return r;
}

/* Returns the caller's own descriptor of the project folder, once npm has finished with it. */
static int run_in_project(const NpmJob *job, const char *range, char *const *arguments, Error *err)
{
    int r = put_in_project(job, "package.json", lock_npm_manifest(job->spec->name, range), err);
    if (r == 0)
        r = npm_run(job, arguments, err);
    if (r < 0)
        return r;
    int fd = sys_open_canonical(job->project, O_PATH | O_DIRECTORY);
    return fd < 0 ? error_sys(err, fd, "cannot open %s", job->project) : fd;
}

int download_resolve(const NpmJob *job, json_t **ret_lock, Error *err)
{
    char *const arguments[] = {"install", "--package-lock-only", "--prefer-online", NULL};
    AUTO_CLOSE int project_fd = run_in_project(job, job->spec->range, arguments, err);
    if (project_fd < 0)
        return project_fd;
    AUTO_BUF Buf text = {0};
    int r = json_read_beneath(project_fd, "package-lock.json", &text);
    if (r < 0)
        return error_sys(err, r, "cannot read the package-lock.json that npm should have written");
    return lock_from_npm(buf_span(&text), job->spec, ret_lock, err);
}

static int check_installed(int project_fd, json_t *packages, Error *err)
{
    const char *folder;
    const json_t *entry;
    json_object_foreach (packages, folder, entry) {
        AUTO_CLOSE int fd = sys_open_beneath(project_fd, folder, O_PATH | O_DIRECTORY, 0);
        if (fd < 0 && !json_is_true(json_object_get(entry, "optional")))
            return error_sys(err, fd, "npm did not install %s", folder);
    }
    /* npm's private note differs from run to run, and would be believed in place of the tree. */
    AUTO_CLOSE int modules_fd = sys_open_beneath(project_fd, "node_modules", O_PATH, 0);
    if (modules_fd >= 0)
        unlinkat(modules_fd, ".package-lock.json", 0);
    return 0;
}

int download_install(const NpmJob *job, json_t *packages, bool trust_cache, Error *err)
{
    int r = put_in_project(job, "package-lock.json", lock_to_npm(packages, job->spec), err);
    if (r < 0)
        return r;
    char *const arguments[] = {"ci", trust_cache ? "--prefer-offline" : NULL, NULL};
    AUTO_CLOSE int project_fd = run_in_project(job, "*", arguments, err);
    return project_fd < 0 ? project_fd : check_installed(project_fd, packages, err);
}
