#include "python/interpreters.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/places.h"
#include "package/locate.h"
#include "package/managers.h"
#include "package/system.h"

enum {
    OLDEST_MINOR = 8,
    NEWEST_MINOR = 40,
};

/* Folders of toolchains: a variable, its default in the home folder, and what lies between. */
static const char *const COLLECTIONS[][3] = {
    {"PYENV_ROOT", ".pyenv", "versions"},
    {"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "."},
    {"XDG_DATA_HOME", ".local/share", "uv/python"},
    {"ASDF_DATA_DIR", ".asdf", "installs/python"},
    {"MISE_DATA_DIR", ".local/share/mise", "installs/python"},
};

typedef struct {
    long oldest;
    long newest;
    bool is_named; /* by its path, so that it need not be part of a toolchain */
    StrList *paths;
} Search;

const char *interpreter_series(const char *path)
{
    return path_name(path) + strlen("python");
}

static long minor_of(const char *path)
{
    if (fnmatch("python3.[1-9]?([0-9])", path_name(path), FNM_EXTMATCH) != 0)
        return -1;
    return strtol(interpreter_series(path) + strlen("3."), NULL, 10);
}

static void consider(const Search *search, const char *path)
{
    AUTO_FREE char *real = access(path, X_OK) == 0 ? realpath(path, NULL) : NULL;
    long minor = real ? minor_of(real) : -1;
    if (!real || minor < OLDEST_MINOR || minor < search->oldest || minor > search->newest ||
        strlist_has(search->paths, real))
        return;
    AUTO_FREE char *prefix = managers_prefix_of(real);
    if (prefix || path_beneath("/usr", real) || search->is_named)
        strlist_add(search->paths, real);
}

static void add_collection(const char *folder, StrList *folders)
{
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRLIST StrList names = {0};
    if (fd < 0 || folder_list(fd, &names) < 0)
        return;
    for (size_t i = names.count; i-- > 0;)
        strlist_take(folders, xasprintf("%s/%s/bin", folder, names.items[i]));
}

static void list_folders(StrList *folders)
{
    AUTO_FREE char *list = xasprintf("%s:" SYSTEM_PATH, getenv("PATH") ?: "");
    char *rest = list;
    for (const char *folder; (folder = strsep(&rest, ":"));)
        if (folder[0] == '/' && !strlist_has(folders, folder))
            strlist_add(folders, folder);

    AUTO_FREE char *home = NULL;
    Error ignored;
    if (place_home(&home, &ignored) < 0)
        return;
    for (size_t i = 0; i < COUNT_OF(COLLECTIONS); i++) {
        const char *set = getenv(COLLECTIONS[i][0]);
        AUTO_FREE char *root = path_absolute(home, set && set[0] ? set : COLLECTIONS[i][1]);
        AUTO_FREE char *folder = path_join(root, COLLECTIONS[i][2]);
        add_collection(folder, folders);
    }
}

static void search_everywhere(const Search *search, const char *cwd)
{
    AUTO_FREE char *usual = NULL;
    Error ignored;
    if (locate_program("python3", cwd, NULL, &usual, &ignored) == 0)
        consider(search, usual);
    AUTO_STRLIST StrList folders = {0};
    list_folders(&folders);
    for (long minor = search->newest; minor >= search->oldest; minor--) {
        STRLIST_FOREACH (folder, &folders) {
            AUTO_FREE char *path = xasprintf("%s/python3.%ld", folder, minor);
            consider(search, path);
        }
    }
}

static int narrow(const char *wanted, Search *search, Error *err)
{
    if (fnmatch("@(?(c)python?(?([@-])3)|3)", wanted, FNM_EXTMATCH) == 0)
        return 0;
    if (fnmatch("?(?(c)python?([@-]))?([>=]=)3.[0-9]?([0-9])", wanted, FNM_EXTMATCH) != 0) {
        (void)error_usage(err, -EINVAL, "fourwalls cannot honour --python %s", wanted);
        return error_fix(err, -EINVAL, "Write it as 3.12, as >=3.12, or as the path of a Python.");
    }
    search->oldest = strtol(strchr(wanted, '.') + 1, NULL, 10);
    if (!strchr(wanted, '>'))
        search->newest = search->oldest;
    return 0;
}

int interpreters_find(const char *wanted, const char *cwd, StrList *paths, Error *err)
{
    Search search = {OLDEST_MINOR, NEWEST_MINOR, wanted && strchr(wanted, '/'), paths};
    AUTO_FREE char *named = NULL;
    int r = search.is_named ? locate_program(wanted, cwd, NULL, &named, err)
                            : narrow(wanted ?: "3", &search, err);
    if (r < 0)
        return r;
    if (named)
        consider(&search, named);
    else
        search_everywhere(&search, cwd);
    if (paths->count > 0)
        return 0;

    error_record(err, -ENOENT, "found no CPython of version 3.%d or later%s%s", OLDEST_MINOR,
                 wanted ? " that fits --python " : "", wanted ?: "");
    err->status = STATUS_NOT_FOUND;
    return error_fix(err, -ENOENT,
                     "Install one from your system, or with pyenv or `uv python install`. "
                     "fourwalls downloads none.");
}
