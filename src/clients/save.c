#include "clients/save.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "clients/layout.h"

#define ACL "system.posix_acl_access"

enum {
    MAX_TRIES = 5
};

int client_config_check_writable(const ClientConfig *config, Error *err)
{
    AUTO_FREE char *folder = path_parent(config->real);
    AUTO_FREE char *word = text_shell_word(config->real);
    struct stat st;
    if (stat(config->real, &st) < 0)
        return error_sys(err, -errno, "cannot read %s", config->path);
    if (access(folder, W_OK) < 0) {
        int r =
            error_sys(err, -errno, "cannot change %s, whose folder is %s", config->path, folder);
        return error_fix(err, r,
                         "If a tool such as Nix makes the file, copy it, run this on the copy, and "
                         "give the tool the result. Otherwise make the folder writable.");
    }
    if (geteuid() != 0 && st.st_uid != geteuid()) {
        error_record(err, -EPERM, "%s belongs to another user", config->real);
        return error_fix(err, -EPERM,
                         "Run this as that user, or make it yours: sudo chown \"$USER\": %s", word);
    }
    if (!(st.st_mode & S_IWUSR)) {
        error_record(err, -EACCES, "%s is read-only", config->real);
        return error_fix(err, -EACCES, "To let it be changed, run: chmod u+w %s", word);
    }
    if (st.st_nlink > 1) {
        error_record(err, -EMLINK, "%s has other names (hard links), which would keep the old text",
                     config->real);
        return error_fix(err, -EMLINK,
                         "Make those symbolic links. To list them, run: find ~ -xdev -samefile %s",
                         word);
    }
    return 0;
}

/* Without its ACL, the same mode could let more people read the file. */
static int copy_rights(const char *from, int fd)
{
    struct stat st;
    struct stat ours;
    if (stat(from, &st) < 0 || fstat(fd, &ours) < 0)
        return -errno;
    if ((st.st_uid != ours.st_uid || st.st_gid != ours.st_gid) &&
        fchown(fd, st.st_uid, st.st_gid) < 0)
        return -errno;
    char acl[8192];
    ssize_t size = getxattr(from, ACL, acl, sizeof(acl));
    if (size < 0 && errno == ERANGE)
        return -errno;
    if (size <= 0)
        fremovexattr(fd, ACL);
    else if (fsetxattr(fd, ACL, acl, size, 0) < 0)
        return -errno;
    return fchmod(fd, st.st_mode & 07777) < 0 ? -errno : 0;
}

static int write_beside(const ClientConfig *config, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r = fd < 0 ? -errno : write_all(fd, config->text.data, config->text.size);
    if (r == 0)
        r = copy_rights(config->real, fd);
    return r == 0 && fsync(fd) < 0 ? -errno : r;
}

/* Returns 1 if the client has saved the file meanwhile. */
static int try_save(const ClientConfig *seen, const char *next, ConfigChange *change,
                    const void *context, Error *err)
{
    AUTO_BUF Buf before = {0};
    AUTO_BUF Buf after = {0};
    AUTO_BUF Buf text = {0};
    AUTO(client_config_free) ClientConfig config = {0};
    file_describe(seen->real, &before);
    int r = file_read(seen->real, CLIENT_CONFIG_MAX_BYTES, &text, err);
    if (r == 0)
        r = client_config_reread(seen, buf_span(&text), &config, err);
    if (r == 0)
        r = change(context, &config, err);
    int written = r == 0 ? write_beside(&config, next) : 0;
    file_describe(seen->real, &after);
    if (strcmp(before.data, after.data) != 0)
        return 1;
    if (r == 0 && written == 0 && rename(next, seen->real) < 0)
        written = -errno;
    if (written == 0)
        return r;
    r = error_sys(err, written, "cannot replace %s", seen->real);
    AUTO_FREE char *word = text_shell_word(seen->real);
    if (written == -EPERM)
        return error_fix(err, r, "If its group is none of yours, run: chgrp \"$(id -g)\" %s", word);
    return error_fix(err, r,
                     written == -EBUSY ? "It is a mount point. Run this where the file comes from."
                                       : "The file is as it was.");
}

int config_save(const ClientConfig *seen, ConfigChange *change, const void *context, Error *err)
{
    int r = client_config_check_writable(seen, err);
    if (r < 0)
        return r;
    /* Runs of our own take turns, where the file system has locks. Clients take none. */
    AUTO_FREE char *folder = path_parent(seen->real);
    AUTO_CLOSE int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0)
        return error_sys(err, -errno, "cannot open %s", folder);
    (void)TEMP_FAILURE_RETRY(flock(folder_fd, LOCK_EX));

    /* The name is fixed, so that the next run clears away what a kill has left. */
    AUTO_FREE char *next = xasprintf("%s/.%.200s.fourwalls", folder, path_name(seen->real));
    r = 1;
    for (int i = 0; r == 1 && i < MAX_TRIES; i++) {
        unlink(next);
        r = try_save(seen, next, change, context, err);
    }
    unlink(next);
    fsync(folder_fd);
    if (r != 1)
        return r;
    error_record(err, -EAGAIN, "%s keeps changing", seen->path);
    return error_fix(err, -EAGAIN, "Close its client, and run this again.");
}

int config_follow(const ClientConfig *seen, size_t entry, const ClientConfig *now, Error *err)
{
    size_t index = client_config_locate(now, &seen->entries[entry]);
    if (index < now->count && client_entries_equal(&seen->entries[entry], &now->entries[index]))
        return (int)index;
    error_record(err, -EAGAIN, "\"%.200s\" in %s has changed meanwhile, so nothing was written",
                 seen->entries[entry].name, seen->path);
    return error_fix(err, -EAGAIN, "Run this again.");
}

void config_become(ClientConfig *config, ClientConfig *next)
{
    client_config_free(config);
    *config = MOVE_VALUE(*next, (ClientConfig){0});
}
