#include "unpack/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/listing.h"
#include "base/sys.h"

enum {
    MIN_HOLE_BYTES = 4096
};

static int explain(int r, const char *action, const UnpackNode *node, Error *err)
{
    if (r >= 0)
        return 0;
    AUTO_FREE char *path = unpack_node_path(node);
    return error_sys(err, r, "cannot %s %.200s", action, path);
}

static int open_folder(const UnpackDisk *disk, const UnpackNode *folder, int flags)
{
    AUTO_FREE char *path = unpack_node_path(folder);
    return sys_open_beneath(disk->root_fd, path, flags | O_DIRECTORY, 0);
}

/* Returns a borrowed descriptor. Neighbours in an archive mostly share their folder. */
static int hold(UnpackDisk *disk, const UnpackNode *folder)
{
    if (disk->held != folder) {
        unpack_disk_close(disk);
        disk->held_fd = open_folder(disk, folder, O_PATH);
        disk->held = disk->held_fd < 0 ? NULL : folder;
    }
    return disk->held_fd;
}

void unpack_disk_close(UnpackDisk *disk)
{
    if (MOVE_PTR(disk->held))
        close_fd(&disk->held_fd);
}

typedef struct {
    UnpackDisk *disk;
    UnpackNode *folder;
    Error *err;
} Listing;

static int read_target(UnpackDisk *disk, UnpackNode *link)
{
    char target[PATH_MAX];
    int fd = hold(disk, link->parent);
    ssize_t size = fd < 0 ? fd : readlinkat(fd, link->name.data, target, sizeof(target));
    if (size < 0)
        return fd < 0 ? fd : -errno;
    link->target = xstrndup(target, size);
    return 0;
}

/* Returns 1 once it has filled the error. */
static int add_listed(void *context, const char *name, mode_t type, ino_t ino)
{
    (void)ino;
    Listing *listing = context;
    UnpackNode *node;
    type = S_ISDIR(type) || S_ISLNK(type) ? type : S_IFREG;
    int r = unpack_node_add(listing->folder, span_of(name), type, &node, listing->err);
    if (r == 0 && S_ISLNK(type))
        r = explain(read_target(listing->disk, node), "read", node, listing->err);
    if (r == 0 && S_ISDIR(type))
        r = unpack_disk_list(listing->disk, node, listing->err);
    return r < 0;
}

int unpack_disk_list(UnpackDisk *disk, UnpackNode *folder, Error *err)
{
    if (disk->root_fd < 0)
        return 0;
    int fd = open_folder(disk, folder, O_RDONLY);
    int r = fd < 0 ? fd : folder_visit(fd, add_listed, &(Listing){disk, folder, err});
    return r > 0 ? err->code : explain(r, "list", folder, err);
}

int unpack_disk_make_folder(UnpackDisk *disk, const UnpackNode *node, Error *err)
{
    if (disk->root_fd < 0)
        return 0;
    int fd = hold(disk, node->parent);
    return explain(fd < 0 ? fd : sys_status(mkdirat(fd, node->name.data, 0755)), "make", node, err);
}

int unpack_disk_make_file(UnpackDisk *disk, const UnpackNode *node, int *ret_fd, Error *err)
{
    if (disk->root_fd < 0)
        return 0;
    int fd = hold(disk, node->parent);
    if (fd >= 0)
        fd = sys_open_beneath(fd, node->name.data, O_WRONLY | O_CREAT | O_EXCL, node->mode);
    *ret_fd = fd;
    return explain(fd, "make", node, err);
}

static bool is_hole(Span bytes)
{
    return bytes.size >= MIN_HOLE_BYTES && bytes.data[0] == 0 &&
           memcmp(bytes.data, bytes.data + 1, bytes.size - 1) == 0;
}

int unpack_disk_write(int fd, Span bytes, uint64_t offset, Error *err)
{
    if (fd < 0 || is_hole(bytes))
        return 0;
    int r = sys_status(lseek(fd, (off_t)offset, SEEK_SET)) ?: write_all(fd, bytes.data, bytes.size);
    return r < 0 ? error_sys(err, r, "cannot write it") : 0;
}

static int set_time(int fd, const UnpackNode *node)
{
    return sys_status(futimens(fd, (struct timespec[]){node->time, node->time}));
}

int unpack_disk_end_file(int fd, const UnpackNode *node, uint64_t size, Error *err)
{
    if (fd < 0)
        return 0;
    bool ends_in_hole = lseek(fd, 0, SEEK_CUR) != (off_t)size;
    int r = ends_in_hole ? sys_status(ftruncate(fd, (off_t)size)) : 0;
    return explain(r ?: set_time(fd, node), "write", node, err);
}

int unpack_disk_hard_link(UnpackDisk *disk, const UnpackNode *file, const UnpackNode *node,
                          Error *err)
{
    if (disk->root_fd < 0)
        return 0;
    AUTO_CLOSE int from_fd = open_folder(disk, file->parent, O_PATH);
    int fd = from_fd < 0 ? from_fd : hold(disk, node->parent);
    int r = fd < 0 ? fd : sys_status(linkat(from_fd, file->name.data, fd, node->name.data, 0));
    r = explain(r, "make", node, err);
    if (r == -EXDEV)
        error_advise(err, "Use Linux 5.19 or later, whose Landlock allows links between folders.");
    return r;
}

static int settle_link(UnpackDisk *disk, const UnpackNode *node)
{
    const struct timespec times[] = {node->time, node->time};
    int fd = hold(disk, node->parent);
    int r = fd < 0 ? fd : sys_status(symlinkat(node->target, fd, node->name.data));
    return r ?: sys_status(utimensat(fd, node->name.data, times, AT_SYMLINK_NOFOLLOW));
}

static int settle_folder(const UnpackDisk *disk, const UnpackNode *node)
{
    AUTO_CLOSE int fd = open_folder(disk, node, O_RDONLY);
    int r = fd < 0 ? fd : sys_status(fchmod(fd, node->mode));
    return r ?: set_time(fd, node);
}

int unpack_disk_settle(UnpackDisk *disk, const UnpackNode *node, Error *err)
{
    if (disk->root_fd < 0 || !node->is_pending)
        return 0;
    int r = S_ISLNK(node->type) ? settle_link(disk, node) : settle_folder(disk, node);
    return explain(r, "make", node, err);
}

int unpack_disk_remove(UnpackDisk *disk, UnpackNode *node, Error *err)
{
    int r = 0;
    if (disk->root_fd >= 0) {
        /* This also lets go of any folder that is about to be freed. */
        int fd = hold(disk, node->parent);
        r = explain(fd < 0 ? fd : tree_remove(fd, node->name.data), "remove", node, err);
    }
    unpack_node_free(node);
    return r;
}
