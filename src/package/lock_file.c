#include "package/lock_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/places.h"
#include "base/sha256.h"
#include "base/text.h"
#include "package/lock.h"

#define FOLDER "locks"
#define SUFFIX ".json"

enum {
    VARIANT_DIGITS = 16
};

char *lock_file_name(const char *server, const char *variant)
{
    if (!variant)
        return xstrdup(server);
    char hash[SHA256_HEX_SIZE];
    sha256_of(span_of(variant), hash);
    return xasprintf("%s.%.*s", server, VARIANT_DIGITS, hash);
}

static int own_path(const char *name, char **ret_path, Error *err)
{
    AUTO_FREE char *folder = NULL;
    int r = place_make(PLACE_STATE, FOLDER, &folder, err);
    if (r == 0)
        *ret_path = xasprintf("%s/%s" SUFFIX, folder, name);
    return r;
}

int lock_file_path(const char *name, char **ret_path, Error *err)
{
    int r = own_path(name, ret_path, err);
    char shared[PATH_MAX] = "";
    if (r == 0 && readlink(*ret_path, shared, sizeof(shared) - 1) > 0) {
        AUTO_FREE char *link = *ret_path;
        AUTO_FREE char *folder = path_parent(link);
        *ret_path = path_absolute(folder, shared);
    }
    return r;
}

static int open_folder(Error *err)
{
    AUTO_FREE char *folder = NULL;
    int r = place_make(PLACE_STATE, FOLDER, &folder, err);
    if (r < 0)
        return r;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? error_sys(err, -errno, "cannot open %s", folder) : fd;
}

static bool belongs_to(const char *file, const char *server)
{
    if (!text_starts_with(file, server))
        return false;
    const char *rest = file + strlen(server);
    if (rest[0] == '.' && strspn(rest + 1, "0123456789abcdef") == VARIANT_DIGITS)
        rest += 1 + VARIANT_DIGITS;
    return strcmp(rest, SUFFIX) == 0;
}

/* One that cannot be read counts, so that damage is reported and does not unpin. */
static bool may_have_pins(const char *name)
{
    Error ignored;
    AUTO_FREE char *path = NULL;
    json_auto_t *lock = NULL;
    return lock_file_path(name, &path, &ignored) < 0 || lock_file_read(path, &lock, &ignored) < 0 ||
           json_object_get(lock, "pins");
}

char *lock_file_latest_pinned(const char *server, const char *except)
{
    Error ignored;
    AUTO_CLOSE int folder_fd = open_folder(&ignored);
    AUTO_STRLIST StrList files = {0};
    AUTO_FREE char *excepted = xasprintf("%s" SUFFIX, except);
    if (folder_fd < 0 || !belongs_to(excepted, server) || folder_list(folder_fd, &files) < 0)
        return NULL;
    char *latest = NULL;
    double latest_s = 0;
    STRLIST_FOREACH (file, &files) {
        struct stat st;
        if (!belongs_to(file, server) || strcmp(file, excepted) == 0 ||
            fstatat(folder_fd, file, &st, 0) < 0)
            continue;
        double written_s = (double)st.st_mtim.tv_sec + (double)st.st_mtim.tv_nsec / 1e9;
        AUTO_FREE char *name = xstrndup(file, strlen(file) - strlen(SUFFIX));
        if ((!latest || written_s > latest_s) && may_have_pins(name)) {
            free(latest);
            latest = MOVE_PTR(name);
            latest_s = written_s;
        }
    }
    return latest;
}

int lock_file_take_turn(Error *err)
{
    AUTO_CLOSE int fd = open_folder(err);
    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return error_sys(err, -errno, "cannot get a turn to write a lock");
    return MOVE_FD(fd);
}

int lock_file_blame(const char *path, Error *err)
{
    if (err->code != -EPROTONOSUPPORT) {
        AUTO_FREE char *word = text_shell_word(path);
        error_advise(err, "Restore it; or, to lock the server as it is today, run: rm %s", word);
    }
    return error_wrap(err, err->code, "cannot use the lock %s", path);
}

int lock_file_read(const char *path, json_t **ret_lock, Error *err)
{
    AUTO_BUF Buf text = {0};
    int r = file_read(path, JSON_MAX_FILE_BYTES, &text, err);
    if (r == -ENOENT) {
        *ret_lock = json_pack("{si}", "version", LOCK_VERSION);
        return 0;
    }
    json_auto_t *lock = NULL;
    if (r < 0)
        return r;
    if (json_parse(buf_span(&text), "it", &lock, err) < 0 ||
        json_check_version(lock, LOCK_VERSION, err) < 0)
        return lock_file_blame(path, err);
    *ret_lock = MOVE_PTR(lock);
    return 0;
}

int lock_file_merge(const char *path, json_t *members, Error *err)
{
    json_auto_t *lock = NULL;
    int r = lock_file_read(path, &lock, err);
    if (r < 0)
        return r;
    struct stat before;
    bool existed = stat(path, &before) == 0;
    json_object_update(lock, members);
    r = json_save(path, lock, err);
    /* A team may read a shared one where it lies. */
    if (r == 0 && existed)
        (void)chmod(path, before.st_mode & ACCESSPERMS);
    return r;
}

/* What is shared is then what this user has been running, and not what is newest today. */
static int start_from_own(const char *name, const char *file, Error *err)
{
    AUTO_CLOSE int turn_fd = lock_file_take_turn(err);
    AUTO_FREE char *own = NULL;
    json_auto_t *lock = NULL;
    int r = turn_fd < 0 ? turn_fd : lock_file_path(name, &own, err);
    if (r != 0 || access(file, F_OK) == 0 || access(own, F_OK) < 0)
        return r;
    r = lock_file_read(own, &lock, err);
    return r < 0 ? r : json_save(file, lock, err);
}

int lock_file_share(const char *server, const char *file, char **name, Error *err)
{
    AUTO_FREE char *shared = lock_file_name(server, file);
    AUTO_FREE char *link = NULL;
    int r = own_path(shared, &link, err);
    if (r == 0 && access(file, F_OK) < 0)
        r = start_from_own(*name, file, err);
    if (r != 0)
        return r;
    /* By this link `approve`, which is given no options, finds the file. */
    if (symlink(file, link) < 0) {
        char target[PATH_MAX] = "";
        if (readlink(link, target, sizeof(target) - 1) < 0 || strcmp(target, file) != 0)
            return error_set(err, -EEXIST, "cannot make %s a link to %s", link, file);
    }
    free(*name);
    *name = MOVE_PTR(shared);
    return 0;
}
