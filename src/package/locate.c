#include "package/locate.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"
#include "package/managers.h"
#include "package/system.h"

typedef struct {
    const char *name;
    const char *cwd;
    StrList looked;
    char *unusable; /* the first match that cannot be run */
} Search;

static void search_free(Search *search)
{
    strlist_free(&search->looked);
    free(search->unusable);
}

char *locate_folder_of(const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *real = realpath(folder, NULL);
    return real ? path_absolute(real, path_name(path)) : NULL;
}

static char *search_folder(Search *search, const char *folder)
{
    if (strlist_has(&search->looked, folder))
        return NULL;
    strlist_add(&search->looked, folder);

    AUTO_FREE char *path = path_join(folder, search->name);
    struct stat st;
    if (stat(path, &st) < 0)
        return NULL;
    AUTO_FREE char *real_folder = realpath(folder, NULL);
    if (real_folder && managers_is_shim_folder(real_folder))
        return managers_resolve_shim(real_folder, search->name, search->cwd);
    if (S_ISREG(st.st_mode) && access(path, X_OK) == 0)
        return MOVE_PTR(path);
    search->unusable = search->unusable ?: MOVE_PTR(path);
    return NULL;
}

/* Relative entries are skipped: the current folder must not supply a toolchain unasked. */
static char *search_list(Search *search, const char *folders)
{
    AUTO_FREE char *copy = xstrdup(folders ?: "");
    char *rest = copy;
    char *path = NULL;
    for (const char *folder; !path && (folder = strsep(&rest, ":"));)
        if (folder[0] == '/')
            path = search_folder(search, folder);
    return path;
}

static char *search_everywhere(Search *search, const char *first_folder)
{
    char *path = first_folder ? search_folder(search, first_folder) : NULL;
    path = path ?: search_list(search, getenv("PATH"));
    path = path ?: managers_search(search->name, search->cwd, &search->looked);
    return path ?: search_list(search, SYSTEM_PATH);
}

static char *search_one_path(Search *search, const char *command)
{
    AUTO_FREE char *whole = command[0] == '/' ? xstrdup(command) : path_join(search->cwd, command);
    AUTO_FREE char *folder = path_parent(whole);
    AUTO_FREE char *real_folder = realpath(folder, NULL);
    char *path = search_folder(search, folder);
    /* A shim that selects the system's version goes on along PATH. */
    if (!path && real_folder && managers_is_shim_folder(real_folder))
        return search_everywhere(search, NULL);
    return path;
}

static const char *fix_for_missing(const char *name)
{
    if (strchr(name, ' '))
        return "If that is a command with arguments, give each as a word of its own.";
    if (strcmp(name, "npx") == 0 || strcmp(name, "npm") == 0 || strcmp(name, "node") == 0)
        return "Install it, or give its full path. On Debian, run: sudo apt install nodejs npm";
    return "Install it, or give its full path.";
}

static int explain(const Search *search, Error *err)
{
    if (search->unusable) {
        error_record(err, -EACCES, "cannot run %s: it is not an executable file", search->unusable);
        err->status = STATUS_CANNOT_RUN;
        return error_fix(err, -EACCES,
                         "Make it executable, or put its interpreter, such as node, before it.");
    }
    AUTO_BUF Buf places = {0};
    STRLIST_FOREACH (folder, &search->looked)
        buf_printf(&places, "%s%s", places.size ? ", " : "", folder);
    error_record(err, -ENOENT, "cannot find the command %s; looked in %s", search->name,
                 buf_span(&places).data);
    err->status = STATUS_NOT_FOUND;
    return error_fix(err, -ENOENT, "%s", fix_for_missing(search->name));
}

int locate_program(const char *command, const char *cwd, const char *first_folder, char **ret_path,
                   Error *err)
{
    AUTO(search_free) Search search = {.name = path_name(command), .cwd = cwd};
    AUTO_FREE char *path = NULL;
    if (strchr(command, '/'))
        path = search_one_path(&search, command);
    else if (command[0])
        path = search_everywhere(&search, first_folder);

    char *settled = path ? locate_folder_of(path) : NULL;
    if (!settled)
        return explain(&search, err);
    *ret_path = settled;
    return 0;
}
