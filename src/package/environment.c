#include "package/environment.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/percent.h"
#include "base/sys.h"
#include "base/text.h"
#include "package/managers.h"
#include "package/system.h"

/* Patterns of paths within an environment, each with at most one slash. */
static const char *const *const PARTS[] = {
    [ENVIRONMENT_VIRTUAL] = (const char *const[]){"@(pyvenv.cfg|bin|include|share)",
                                                  "lib?(64)/@(python|pypy|lib*.so)*", NULL},
    /* Not pkgs or conda-meta, whose lists of addresses may hold a channel's token. */
    [ENVIRONMENT_CONDA] =
        (const char *const[]){"@(bin|sbin|lib|lib32|lib64|libexec|include|share|etc|ssl|opt|fonts|"
                              "plugins|go|jre|nvvm|targets|compiler_compat|*-conda*-linux-gnu)",
                              NULL},
    [ENVIRONMENT_PYTHON] = (const char *const[]){"@(bin|include)/@(python|pypy)*",
                                                 "lib?(64)/@(python|pypy|tcl|tk|lib*.so)*", NULL},
};

static const char *const SETTINGS[] = {"pip.conf", "uv.toml", "etc/conda"};

void environment_free(Environment *environment)
{
    free(MOVE_PTR(environment->folder));
}

/* Adds the paths beneath `folder` that match `pattern`. Only a path's last name may be a link. */
static void find_paths(const char *folder, const char *pattern, StrList *found)
{
    AUTO_CLOSE int fd = sys_open_canonical(folder, O_RDONLY | O_DIRECTORY);
    AUTO_STRLIST StrList names = {0};
    if (fd < 0 || folder_list(fd, &names) < 0)
        return;
    AUTO_FREE char *first = xstrndup(pattern, strcspn(pattern, "/"));
    const char *slash = strchr(pattern, '/');
    STRLIST_FOREACH (name, &names) {
        if (fnmatch(first, name, FNM_EXTMATCH) != 0)
            continue;
        AUTO_FREE char *path = path_join(folder, name);
        if (slash)
            find_paths(path, slash + 1, found);
        else
            strlist_add(found, path);
    }
}

static void find_parts(const Environment *environment, StrList *parts)
{
    for (const char *const *pattern = PARTS[environment->kind]; *pattern; pattern++)
        find_paths(environment->folder, *pattern, parts);
}

static bool has_part_with(const Environment *environment, const char *path)
{
    AUTO_STRLIST StrList parts = {0};
    find_parts(environment, &parts);
    STRLIST_FOREACH (part, &parts)
        if (path_beneath(part, path))
            return true;
    return false;
}

Environment environment_of(const char *path)
{
    AUTO_FREE char *folder = xstrdup(path);
    for (char *slash; (slash = strrchr(folder, '/')) && slash != folder;) {
        *slash = '\0';
        Environment found = {ENVIRONMENT_NONE, folder};
        if (folder_has(folder, "pyvenv.cfg"))
            found.kind = ENVIRONMENT_VIRTUAL;
        else if (managers_is_conda(folder))
            found.kind = ENVIRONMENT_CONDA;
        if (found.kind && !managers_is_general(folder) && has_part_with(&found, path))
            return (Environment){found.kind, MOVE_PTR(folder)};
    }
    return (Environment){0};
}

static char *trimmed(const char *text, size_t size)
{
    while (size > 0 && strchr(" \t", text[size - 1]))
        size--;
    size_t blanks = strspn(text, " \t");
    return blanks < size ? xstrndup(text + blanks, size - blanks) : xstrdup("");
}

char *environment_setting(const char *text, const char *key)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));) {
        const char *equals = strchr(line, '=');
        AUTO_FREE char *name = equals ? trimmed(line, (size_t)(equals - line)) : NULL;
        if (name && strcasecmp(name, key) == 0)
            return trimmed(equals + 1, strlen(equals + 1));
    }
    return NULL;
}

/* The prefix of its base as pyvenv.cfg spells it, or NULL. */
static char *base_prefix(const Environment *virtual)
{
    AUTO_FREE char *text = managers_read_setting(virtual->folder, "pyvenv.cfg");
    AUTO_FREE char *home = environment_setting(text ?: "", "home");
    return home && home[0] == '/' ? path_absolute(home, "..") : NULL;
}

char *environment_base_library(const Environment *virtual)
{
    AUTO_FREE char *spelled = base_prefix(virtual);
    AUTO_FREE char *folder = spelled ? realpath(spelled, NULL) : NULL;
    /* Python finds its own prefix by this file. */
    AUTO_STRLIST StrList landmarks = {0};
    if (folder)
        find_paths(folder, "lib?(64)/@(python|pypy)[0-9]*/os.py", &landmarks);
    return landmarks.count > 0 ? path_parent(landmarks.items[0]) : NULL;
}

Environment environment_base(const Environment *virtual, char **ret_spelled)
{
    AUTO_FREE char *library = environment_base_library(virtual);
    AUTO_FREE char *folder = library ? path_absolute(library, "../..") : NULL;
    if (!folder || managers_is_general(folder))
        return (Environment){0};
    *ret_spelled = base_prefix(virtual) ?: xstrdup(folder);
    EnvironmentKind kind = managers_is_conda(folder) ? ENVIRONMENT_CONDA : ENVIRONMENT_PYTHON;
    return (Environment){kind, MOVE_PTR(folder)};
}

/* A link is made again in the guest, where it leads only to what is shared anyway. */
static void share_part(const char *path, Launch *launch)
{
    char content[PATH_MAX] = "";
    struct stat st;
    if (system_shows(launch, path) || lstat(path, &st) < 0)
        return;
    if (S_ISDIR(st.st_mode) || S_ISREG(st.st_mode)) {
        files_setup_add(&launch->files, SHARE_SYSTEM, path, path);
    } else if (readlink(path, content, sizeof(content) - 1) > 0) {
        strlist_add(&launch->links, path);
        strlist_add(&launch->links, content);
    }
}

void environment_share(const Environment *environment, Launch *launch)
{
    AUTO_STRLIST StrList parts = {0};
    find_parts(environment, &parts);
    STRLIST_FOREACH (part, &parts)
        share_part(part, launch);
    /* Where lib64 is a link to lib, Python may still spell its paths with it. */
    AUTO_FREE char *twin = path_join(environment->folder, "lib64");
    struct stat st;
    if (lstat(twin, &st) == 0 && S_ISLNK(st.st_mode))
        share_part(twin, launch);
}

void environment_withhold(const Environment *environment, Launch *launch)
{
    AUTO_STRLIST StrList paths = {0};
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++)
        find_paths(environment->folder, SETTINGS[i], &paths);
    STRLIST_FOREACH (path, &paths)
        if (!strlist_has(&launch->files.private_paths, path))
            strlist_add(&launch->files.private_paths, path);
}

void environment_read_paths(const char *text, StrList *paths)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));)
        if (line[0] == '/')
            strlist_take(paths, trimmed(line, strlen(line)));
}

void environment_read_origin(const char *text, StrList *paths)
{
    Span origin;
    Error ignored;
    if (jspan_check(span_of(text), &origin, &ignored) < 0 ||
        !jspan_is_true(jspan_member(jspan_member(origin, "dir_info"), "editable")))
        return;
    AUTO_BUF Buf url = {0};
    AUTO_BUF Buf decoded = {0};
    jspan_decode(jspan_member(origin, "url"), &url);
    percent_decode(&decoded, buf_span(&url));
    if (text_starts_with(buf_span(&decoded).data, "file:///"))
        strlist_add(paths, decoded.data + strlen("file://"));
}

static void read_each(const Environment *environment, const char *pattern,
                      void (*reader)(const char *, StrList *), StrList *paths)
{
    AUTO_FREE char *whole = xasprintf("lib?(64)/@(python|pypy)*/site-packages/%s", pattern);
    AUTO_STRLIST StrList files = {0};
    find_paths(environment->folder, whole, &files);
    STRLIST_FOREACH (file, &files) {
        AUTO_FREE char *text = managers_read_setting("/", file + 1);
        reader(text ?: "", paths);
    }
}

/* These paths become advice, so a planted one must not talk the user into granting ~/.ssh. */
static bool is_source(const char *folder)
{
    if (managers_is_general(folder))
        return false;
    AUTO_FREE char *parent = path_parent(folder);
    AUTO_STRLIST StrList marks = {0};
    find_paths(folder, "@(pyproject.toml|setup.py|setup.cfg)", &marks);
    if (!managers_is_general(parent))
        find_paths(parent, "@(pyproject.toml|setup.py|setup.cfg)", &marks);
    return marks.count > 0;
}

static bool has_one_beneath(const StrList *folders, const char *top)
{
    STRLIST_FOREACH (path, folders)
        if (path_beneath(top, path))
            return true;
    return false;
}

void environment_editables(const Environment *environment, StrList *folders)
{
    AUTO_STRLIST StrList paths = {0};
    /* A .pth file comes first, because it may name only the project's src. */
    read_each(environment, "*.pth", environment_read_paths, &paths);
    read_each(environment, "*.dist-info/direct_url.json", environment_read_origin, &paths);
    STRLIST_FOREACH (path, &paths) {
        AUTO_FREE char *real = realpath(path, NULL);
        if (real && is_source(real) && !has_one_beneath(folders, real))
            strlist_add(folders, real);
    }
}
