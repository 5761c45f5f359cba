#include "package/managers.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/jspan.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/places.h"
#include "base/text.h"

enum {
    MAX_SETTING_BYTES = 64 * 1024,
    MAX_ALIAS_DEPTH = 4,
};

/* How a toolchain's folder ends, and something that must exist, relative to it. */
static const struct {
    const char *ending;
    const char *witness;
} LAYOUTS[] = {
    {"versions/node/v[0-9]*", "bin/node"},              /* nvm */
    {"versions/*", "../../shims"},                      /* pyenv, nodenv, rbenv */
    {"node-versions/v[0-9]*/installation", "bin/node"}, /* fnm */
    {"tools/image/*/[0-9]*", "bin"},                    /* Volta */
    {"installs/*/*", "../../../shims"},                 /* asdf, mise */
    {"uv/python/*-[0-9]*", "bin/python3"},              /* uv */
    {"hostedtoolcache/*/[0-9]*/*", "bin"},              /* GitHub's runners */
    {"node*", "include/node/node_api.h"},               /* an unpacked release */
    {"[!.]*", "conda-meta/history"},                    /* a conda environment */
};

/* Where managers live when no variable says otherwise, relative to the home folder. */
static const struct {
    const char *variable;
    const char *in_home;
} ROOTS[] = {
    {"NVM_DIR", ".nvm"},
    {NULL, ".config/nvm"},
    {"FNM_DIR", ".local/share/fnm"},
    {NULL, ".fnm"},
    {"VOLTA_HOME", ".volta"},
    {"PYENV_ROOT", ".pyenv"},
    {"NODENV_ROOT", ".nodenv"},
    {"ASDF_DATA_DIR", ".asdf"},
    {"MISE_DATA_DIR", ".local/share/mise"},
};

/* pyenv and its relatives, which differ only in these names. */
static const struct {
    const char *program;
    const char *variable;
    const char *file;
} FAMILY[] = {
    {"libexec/nodenv", "NODENV_VERSION", ".node-version"},
    {"libexec/rbenv", "RBENV_VERSION", ".ruby-version"},
    {"", "PYENV_VERSION", ".python-version"},
};

static bool ends_like(const char *path, const char *ending)
{
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/'))
        if (fnmatch(ending, slash + 1, FNM_PATHNAME) == 0)
            return true;
    return false;
}

bool managers_is_general(const char *folder)
{
    return !strchr(folder + 1, '/') || place_holds_home(folder) || ends_like(folder, ".local") ||
           ends_like(folder, ".local/share") || ends_like(folder, ".config") ||
           ends_like(folder, ".cache");
}

bool managers_is_conda(const char *folder)
{
    return folder_has(folder, "conda-meta/history");
}

char *managers_prefix_of(const char *path)
{
    AUTO_FREE char *folder = xstrdup(path);
    for (char *slash; (slash = strrchr(folder, '/')) && slash != folder;) {
        *slash = '\0';
        for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++)
            if (ends_like(folder, LAYOUTS[i].ending) && folder_has(folder, LAYOUTS[i].witness))
                return managers_is_general(folder) || folder_has(folder, ".git") ? NULL
                                                                                 : MOVE_PTR(folder);
    }
    return NULL;
}

/* A FIFO in a project must not hang us. */
char *managers_read_setting(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    AUTO_BUF Buf text = {0};
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) ||
        read_all(fd, MAX_SETTING_BYTES, &text) < 0)
        return NULL;
    return buf_take(&text);
}

static char *read_nearest_setting(const char *cwd, const char *name)
{
    AUTO_FREE char *folder = xstrdup(cwd);
    for (;;) {
        char *text = managers_read_setting(folder, name);
        char *slash = strrchr(folder, '/');
        if (text || !slash)
            return text;
        *slash = '\0';
    }
}

/* A version comes from a project's file, so it must stay one plain path segment. */
static bool is_version(const char *word)
{
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == word || !strchr("._-+", *at)))
            return false;
    return word[0] != '\0';
}

/* The match of `pattern` beneath `root` that has the highest version number in its path. */
static char *newest(const char *root, const char *pattern, const char *name)
{
    AUTO_BUF Buf whole = {0};
    for (const char *at = root; *at; at++)
        buf_printf(&whole, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
    buf_printf(&whole, "/%s/bin", pattern);

    AUTO(globfree) glob_t found = {0};
    char *best = NULL;
    if (glob(whole.data, 0, NULL, &found) != 0)
        return NULL;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_FREE char *path = path_join(found.gl_pathv[i], name);
        if (access(path, X_OK) == 0 && (!best || strverscmp(path, best) > 0)) {
            free(best);
            best = MOVE_PTR(path);
        }
    }
    return best;
}

/* "3.12" stands for the newest 3.12.x, as it does for the managers. */
static char *in_version(const char *root, const char *stem, const char *version, const char *name)
{
    if (!is_version(version))
        return NULL;
    AUTO_FREE char *exact = xasprintf("%s%s", stem, version);
    AUTO_FREE char *series = xasprintf("%s%s.*", stem, version);
    return newest(root, exact, name) ?: newest(root, series, name);
}

static char *in_pyenv(const char *root, const char *name, const char *cwd)
{
    size_t kind = 0;
    while (kind + 1 < COUNT_OF(FAMILY) && !folder_has(root, FAMILY[kind].program))
        kind++;
    const char *set = getenv(FAMILY[kind].variable);
    AUTO_FREE char *versions =
        set && set[0] ? xstrdup(set) : read_nearest_setting(cwd, FAMILY[kind].file);
    versions = versions ?: managers_read_setting(root, "version");

    char *rest = versions;
    for (char *word; (word = strsep(&rest, ": \t\r\n")) && strcmp(word, "system") != 0;) {
        char *path = in_version(root, "versions/", word, name);
        if (path)
            return path;
    }
    return NULL;
}

/* Each line of .tool-versions is a tool and its versions. */
static char *in_asdf(const char *root, const char *name, const char *cwd)
{
    AUTO_FREE char *home = NULL;
    Error ignored;
    AUTO_FREE char *local = read_nearest_setting(cwd, ".tool-versions");
    AUTO_FREE char *global =
        place_home(&home, &ignored) == 0 ? managers_read_setting(home, ".tool-versions") : NULL;
    AUTO_FREE char *both = xasprintf("%s\n%s", local ?: "", global ?: "");

    char *lines = both;
    for (char *line; (line = strsep(&lines, "\r\n"));) {
        const char *tool = strsep(&line, " \t");
        AUTO_FREE char *stem = xasprintf("installs/%s/", tool);
        for (char *word; is_version(tool) && (word = strsep(&line, " \t"));) {
            char *path = in_version(root, stem, word, name);
            if (path)
                return path;
        }
    }
    return newest(root, "installs/*/[0-9]*", name);
}

static char *in_volta(const char *root, const char *name)
{
    AUTO_FREE char *text = managers_read_setting(root, "tools/user/platform.json");
    AUTO_BUF Buf version = {0};
    Span platform;
    Error ignored;
    if (text && jspan_check(span_of(text), &platform, &ignored) == 0)
        jspan_decode(jspan_member(jspan_member(platform, "node"), "runtime"), &version);
    return in_version(root, "tools/image/node/", buf_span(&version).data, name)
               ?: newest(root, "tools/image/node/*", name);
}

static char *in_nvm(const char *root, const char *name)
{
    AUTO_FREE char *aliases = path_join(root, "alias");
    AUTO_FREE char *version = xstrdup("default");
    for (int depth = 0; depth < MAX_ALIAS_DEPTH && !strstr(version, ".."); depth++) {
        char *next = managers_read_setting(aliases, version);
        if (!next)
            break;
        next[strcspn(next, " \t\r\n")] = '\0';
        free(version);
        version = next;
    }
    return in_version(root, "versions/node/v", version + (version[0] == 'v'), name)
               ?: newest(root, "versions/node/v*", name);
}

static char *in_root(const char *root, const char *name, const char *cwd)
{
    if (folder_has(root, "versions/node"))
        return in_nvm(root, name);
    if (folder_has(root, "node-versions"))
        return newest(root, "aliases/default", name)
                   ?: newest(root, "node-versions/*/installation", name);
    if (folder_has(root, "tools/image"))
        return in_volta(root, name);
    if (folder_has(root, "installs"))
        return in_asdf(root, name, cwd);
    return folder_has(root, "versions") ? in_pyenv(root, name, cwd) : NULL;
}

bool managers_is_shim_folder(const char *folder)
{
    if (text_ends_with(folder, "/shims"))
        return folder_has(folder, "../versions") || folder_has(folder, "../installs");
    return text_ends_with(folder, "/bin") && folder_has(folder, "../tools/image");
}

char *managers_resolve_shim(const char *folder, const char *name, const char *cwd)
{
    AUTO_FREE char *root = path_parent(folder);
    return in_root(root, name, cwd);
}

char *managers_search(const char *name, const char *cwd, StrList *looked)
{
    AUTO_FREE char *home = NULL;
    Error ignored;
    if (place_home(&home, &ignored) < 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(ROOTS); i++) {
        const char *set = ROOTS[i].variable ? getenv(ROOTS[i].variable) : NULL;
        AUTO_FREE char *root = path_absolute(home, set && set[0] ? set : ROOTS[i].in_home);
        if (access(root, F_OK) < 0)
            continue;
        strlist_add(looked, root);
        char *path = in_root(root, name, cwd);
        if (path)
            return path;
    }
    return NULL;
}
