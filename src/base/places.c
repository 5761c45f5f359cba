#include "base/places.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/listing.h"
#include "base/path.h"

static const struct {
    const char *variable;
    const char *in_home;
} PLACES[PLACE_COUNT] = {
    [PLACE_CONFIG] = {"XDG_CONFIG_HOME", ".config"},
    [PLACE_STATE] = {"XDG_STATE_HOME", ".local/state"},
    [PLACE_CACHE] = {"XDG_CACHE_HOME", ".cache"},
};

const char *place_variable(Place place)
{
    return PLACES[place].variable;
}

const char *place_in_home(Place place)
{
    return PLACES[place].in_home;
}

/* The XDG specification says to ignore a relative path. */
static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

int place_home(char **ret_path, Error *err)
{
    const char *home = absolute_variable("HOME");
    if (!home) {
        const struct passwd *user = getpwuid(getuid());
        home = user && user->pw_dir[0] == '/' ? user->pw_dir : NULL;
    }
    if (!home) {
        error_record(err, -ENOENT, "cannot find your home folder");
        return error_fix(err, -ENOENT, "Set HOME to an absolute path.");
    }
    *ret_path = path_absolute("/", home);
    return 0;
}

bool place_holds_home(const char *folder)
{
    AUTO_FREE char *home = NULL;
    Error ignored;
    AUTO_FREE char *real = place_home(&home, &ignored) == 0 ? realpath(home, NULL) : NULL;
    return real && path_beneath(folder, real);
}

int place_path(Place place, const char *inside, char **ret_path, Error *err)
{
    AUTO_FREE char *base = NULL;
    const char *set = absolute_variable(PLACES[place].variable);
    if (set) {
        base = path_absolute("/", set);
    } else {
        AUTO_FREE char *home = NULL;
        int r = place_home(&home, err);
        if (r < 0)
            return r;
        base = path_join(home, PLACES[place].in_home);
    }
    AUTO_FREE char *ours = path_join(base, "fourwalls");
    *ret_path = path_join(ours, inside);
    return 0;
}

int place_make(Place place, const char *inside, char **ret_path, Error *err)
{
    AUTO_FREE char *path = NULL;
    int r = place_path(place, inside, &path, err);
    if (r < 0)
        return r;
    r = folder_make(AT_FDCWD, path, 0700);
    char *real = r < 0 ? NULL : realpath(path, NULL);
    if (!real) {
        r = error_sys(err, r < 0 ? r : -errno, "cannot make the folder %s", path);
        return error_fix(err, r, "Make it writable, or set %s to a folder that is.",
                         PLACES[place].variable);
    }
    *ret_path = real;
    return 0;
}

int place_list(Place place, const char *inside, char **ret_path, StrList *names, Error *err)
{
    int r = place_path(place, inside, ret_path, err);
    if (r < 0)
        return r;
    AUTO_CLOSE int fd = open(*ret_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    r = fd < 0 ? -errno : folder_list(fd, names);
    return r >= 0 || r == -ENOENT ? 0 : error_sys(err, r, "cannot list %s", *ret_path);
}

int place_program(char **ret_path, Error *err)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!path) {
        int r = error_sys(err, -errno, "cannot find the fourwalls program");
        return error_fix(err, r, "Check that /proc is mounted. After an upgrade, start it again.");
    }
    *ret_path = path;
    return 0;
}

int place_part(const char *name, char **ret_path, Error *err)
{
    static const char *const FOLDERS[] = {"../libexec/fourwalls", "."};
    AUTO_FREE char *program = NULL;
    int r = place_program(&program, err);
    if (r < 0)
        return r;
    AUTO_FREE char *folder = path_parent(program);

    /* The gate marks the folder, so that parts of two installations never mix. */
    AUTO_FREE char *marker = path_join(folder, "fourwalls-gate");
    AUTO_FREE char *parts = path_absolute(folder, FOLDERS[access(marker, F_OK) == 0]);
    AUTO_FREE char *path = path_join(parts, name);
    char *real = realpath(path, NULL);
    if (!real) {
        r = error_sys(err, -errno, "a part of fourwalls is missing: %s", path);
        return error_fix(err, r, "Run make in the source folder, or install fourwalls again.");
    }
    *ret_path = real;
    return 0;
}
