#include "data_names.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/path.h"

/* Patterns that match in any case. Each list ends with NULL. */
static const char *const SCRATCH_PLACES[] = {
    "/tmp", "/run", "/var/tmp", "/var/run", "/var/lock", "/var/lib/apt", "/var/lib/dpkg", NULL,
};
static const char *const SYSTEM_PLACES[] = {"/usr", "/etc",   "/bin", "/sbin",
                                            "/lib", "/lib64", NULL};
static const char *const PACKAGE_FOLDERS[] = {"node_modules", "site-packages", "dist-packages",
                                              NULL};
static const char *const SCRATCH_FOLDERS[] = {
    "*cache",   "*cache[s_]*", "*[._-]tmp", "tmp",           "temp",        ".temp", "log",
    "logs",     "*[._-]logs",  ".npm",      ".yarn",         ".pnpm-store", ".bun",  ".node-gyp",
    ".cargo",   ".rustup",     ".venv",     "venv",          ".git",        ".pki",  ".dbus",
    "crashpad", "configstore", "chromium",  "google-chrome", "nssdb",       NULL,
};
static const char *const SCRATCH_FILES[] = {
    "*.log",
    "*.log.*",
    "*[._-]log.txt",
    "*.tmp",
    "*.tmp.*",
    "*.temp",
    "*.part",
    "*.swp",
    "*~",
    "*.lock",
    "lock",
    "*.pid",
    "*-shm",
    "*-journal",
    "*.cache",
    "cache.*",
    "*[._-]cache.*",
    ".*_history",
    ".lesshst",
    ".viminfo",
    ".wget-hsts",
    "core",
    "*.pyc",
    "*.o",
    "*.so",
    "*.node",
    "*.deb",
    "*.whl",
    "nohup.out",
    "package.json",
    "*package-lock.json",
    "pnpm-lock.yaml",
    NULL,
};

static bool matches(const char *const *patterns, const char *text, int flags)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, text, FNM_CASEFOLD | flags) == 0)
            return true;
    return false;
}

/* Wherever the home folder is, it is no part of the system. */
static bool is_in(const char *const *places, const char *path, const char *home)
{
    bool is_at_home = strcmp(home, "/") != 0 && path_beneath(home, path);
    return !is_at_home && matches(places, path, FNM_LEADING_DIR);
}

static bool is_in_a_package(const char *path)
{
    for (const char *const *name = PACKAGE_FOLDERS; *name; name++)
        if (strstr(path, *name))
            return true;
    return false;
}

/* Whether it is a folder of packages, or one of those packages. */
static bool is_installed(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return matches(PACKAGE_FOLDERS, path_name(path), 0) ||
           matches(PACKAGE_FOLDERS, path_name(parent), 0) || path_name(parent)[0] == '@';
}

bool folder_may_hold_data(const char *folder, const char *home, bool is_new)
{
    if (path_beneath(folder, home))
        return true;
    if (is_in(SCRATCH_PLACES, folder, home))
        return false;
    /* A package that came with the server may be the server, whatever it is called. */
    if (is_installed(folder))
        return !is_new;
    if (is_new && is_in(SYSTEM_PLACES, folder, home) && !is_in_a_package(folder))
        return false;
    return !matches(SCRATCH_FOLDERS, path_name(folder), 0);
}

bool file_looks_like_data(const char *path, const char *home, mode_t mode, off_t size)
{
    if (!S_ISREG(mode) || (mode & S_IXUSR) || size == 0 || is_in(SCRATCH_PLACES, path, home))
        return false;
    if (is_in(SYSTEM_PLACES, path, home) && !is_in_a_package(path))
        return false;
    return !matches(SCRATCH_FILES, path_name(path), 0);
}
