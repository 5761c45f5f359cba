#include "audit/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>

#include "base/alloc.h"
#include "base/listing.h"
#include "base/places.h"
#include "base/sys.h"
#include "base/text.h"

void session_id_make(char ret_id[SESSION_ID_SIZE])
{
    struct timespec now;
    struct tm utc;
    unsigned char noise;
    clock_gettime(CLOCK_REALTIME, &now);
    gmtime_r(&now.tv_sec, &utc);
    sys_random(&noise, sizeof(noise));
    size_t size = strftime(ret_id, SESSION_ID_SIZE, "%Y%m%dT%H%M%S", &utc);
    snprintf(ret_id + size, SESSION_ID_SIZE - size, "-%05lx%x", now.tv_nsec / 1000, noise & 15U);
}

bool session_id_is_valid(const char *text)
{
    static const char DIGITS[] = "0123456789";
    return strlen(text) == SESSION_ID_SIZE - 1 && strspn(text, DIGITS) == 8 && text[8] == 'T' &&
           strspn(text + 9, DIGITS) == 6 && text[15] == '-' &&
           strspn(text + 16, "0123456789abcdef") == 6;
}

int store_list(Store *store, Error *err)
{
    int r = place_path(PLACE_STATE, STORE_FOLDER, &store->folder, err);
    if (r < 0)
        return r;
    AUTO_STRLIST StrList names = {0};
    AUTO_CLOSE int fd = open(store->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    r = fd < 0 ? -errno : folder_list(fd, &names);
    if (r < 0)
        return r == -ENOENT ? 0 : error_sys(err, r, "cannot list %s", store->folder);
    STRLIST_FOREACH (name, &names) {
        if (!text_ends_with(name, STORE_SUFFIX))
            continue;
        name[strlen(name) - strlen(STORE_SUFFIX)] = '\0';
        if (session_id_is_valid(name))
            strlist_add(&store->sessions, name);
    }
    return 0;
}

void store_free(Store *store)
{
    free(MOVE_PTR(store->folder));
    strlist_free(&store->sessions);
}

bool session_id_matches(const char *session, const char *wanted)
{
    return wanted[0] && (text_starts_with(session, wanted) || text_ends_with(session, wanted));
}

int store_select(const Store *store, const char *wanted, const char **ret_session, Error *err)
{
    if (store->sessions.count == 0) {
        int r = error_usage(err, -ENOENT, "no session is on record in %s", store->folder);
        return error_fix(err, r, "Start one with run, call, tools or exec.");
    }
    const char *latest = store->sessions.items[store->sessions.count - 1];
    if (!wanted || strcmp(wanted, "latest") == 0) {
        *ret_session = latest;
        return 0;
    }

    size_t count = 0;
    STRLIST_FOREACH (session, &store->sessions) {
        if (session_id_matches(session, wanted)) {
            *ret_session = session;
            count++;
        }
    }
    if (count == 0) {
        int r = error_usage(err, -ENOENT, "no session begins or ends with \"%.200s\"", wanted);
        return error_fix(err, r, "The latest is %s. All are in %s", latest, store->folder);
    }
    if (count > 1) {
        int r = error_usage(err, -ENOTUNIQ, "%zu sessions begin or end with %s", count, wanted);
        return error_fix(err, r, "Give more of the id. The latest of them is %s", *ret_session);
    }
    return 0;
}

int store_open(const Store *store, const char *session, Error *err)
{
    if (!session_id_is_valid(session))
        return error_usage(err, -EINVAL, "\"%.200s\" is not a session id", session);
    AUTO_FREE char *path = xasprintf("%s/%s" STORE_SUFFIX, store->folder, session);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return fd < 0 ? error_sys(err, -errno, "cannot read %s", path) : fd;
}

/* A POSIX lock, because no child inherits it and the kernel says which process holds it. */
int store_mark_running(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(fd, F_SETLK, &lock) < 0 ? -errno : 0;
}

bool store_is_running(int fd, pid_t *ret_pid)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return false;
    if (ret_pid)
        *ret_pid = lock.l_pid > 0 ? lock.l_pid : 0;
    return true;
}
