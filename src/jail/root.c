/* The jail's root: an empty, read-only folder in memory, with the listed mounts. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/sys.h"
#include "jail/stages.h"

/* Returns a detached copy of the mount's source, with its restrictions set. */
static int copy_tree(const JailMount *mount, Error *err)
{
    static const uint64_t ATTRIBUTES[] = {
        [JAIL_READ] = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC,
        [JAIL_RUN] = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV,
        [JAIL_WRITE] = MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC,
        [JAIL_DEVICE] = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC,
    };
    AUTO_CLOSE int source_fd = sys_open_canonical(mount->source, O_PATH);
    if (source_fd < 0)
        return error_sys(err, source_fd, "cannot open %s for the jail", mount->source);

    unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
    AUTO_CLOSE int fd = open_tree(source_fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | whole);
    struct mount_attr attributes = {.attr_set = ATTRIBUTES[mount->kind] | MOUNT_ATTR_NOSUID};
    if (fd < 0 || mount_setattr(fd, "", whole, &attributes, sizeof(attributes)) < 0)
        return error_sys(err, -errno, "cannot bind %s into the jail", mount->source);
    return MOVE_FD(fd);
}

static int leave_host_root(Error *err)
{
    /* Any folder would do as the mount point; this one is sure to exist. */
    if (mount("jail", "/proc", "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0755") < 0 ||
        chdir("/proc") < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return error_sys(err, -errno, "cannot change to the jail's root");
    return 0;
}

static int attach(const Jail *jail, const JailMount *entry, int tree_fd)
{
    struct stat st = {.st_mode = S_IFDIR};
    if (tree_fd >= 0 && fstat(tree_fd, &st) < 0)
        return -errno;
    bool is_folder = S_ISDIR(st.st_mode) && entry->kind != JAIL_LINK;
    AUTO_FREE char *parent = path_parent(entry->target);
    int r = folder_make(AT_FDCWD, is_folder ? entry->target : parent, 0755);
    if (r < 0)
        return r;

    if (entry->kind == JAIL_LINK)
        return symlink(entry->source, entry->target) < 0 ? -errno : 0;
    if (entry->kind == JAIL_SCRATCH) {
        AUTO_FREE char *options = xasprintf("mode=0700,size=%" PRIu64, jail->scratch_bytes ?: 1);
        unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;
        return mount("scratch", entry->target, "tmpfs", flags, options) < 0 ? -errno : 0;
    }
    if (!is_folder && mknod(entry->target, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        return -errno;
    unsigned flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS;
    return move_mount(tree_fd, "", AT_FDCWD, entry->target, flags) < 0 ? -errno : 0;
}

static int build(const Jail *jail, int *tree_fds, Error *err)
{
    for (size_t i = 0; i < jail->mount_count; i++) {
        const JailMount *entry = &jail->mounts[i];
        if (entry->kind == JAIL_SCRATCH || entry->kind == JAIL_LINK)
            continue;
        tree_fds[i] = copy_tree(entry, err);
        if (tree_fds[i] < 0)
            return tree_fds[i];
    }

    /* Attach only afterwards, so that no link in a target can lead to the host's root. */
    int r = leave_host_root(err);
    if (r < 0)
        return r;
    for (size_t i = 0; i < jail->mount_count; i++) {
        r = attach(jail, &jail->mounts[i], tree_fds[i]);
        if (r < 0)
            return error_sys(err, r, "cannot mount %s in the jail", jail->mounts[i].target);
    }

    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    if (mount_setattr(AT_FDCWD, "/", 0, &read_only, sizeof(read_only)) < 0)
        return error_sys(err, -errno, "cannot make the jail's root read-only");
    return 0;
}

int jail_build_root(const Jail *jail, Error *err)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0) {
        (void)error_sys(err, -errno, "cannot mount in the jail's namespace");
        return jail_explain_namespaces(err);
    }
    AUTO_FREE int *tree_fds = xcalloc(jail->mount_count, sizeof(int));
    for (size_t i = 0; i < jail->mount_count; i++)
        tree_fds[i] = -1;
    int r = build(jail, tree_fds, err);
    for (size_t i = 0; i < jail->mount_count; i++)
        close_fd(&tree_fds[i]);
    return r;
}
