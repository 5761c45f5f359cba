/* What the guest is told about a file. */
#include <errno.h>
#include <fcntl.h>
#include <sys/statfs.h>

#include "files/request.h"

enum {
    /* Ten years. */
    FOR_EVER_SECONDS = 10 * 365 * 24 * 60 * 60,
    /* With the range's number above them, 53 bits, which JavaScript can still tell apart. */
    INODE_LOW_BITS = 44,
    BLOCK_BYTES = 4096,
};

uint64_t cache_seconds(const Spot *spot)
{
    return spot->origin ? 0 : FOR_EVER_SECONDS;
}

uint64_t guest_inode(Broker *broker, FileId file)
{
    if (file.dev == MADE_UP_DEVICE)
        return file.ino;
    FileId range = {file.dev, file.ino >> INODE_LOW_BITS};
    size_t i = 0;
    while (i < broker->inode_range_count && !file_id_equal(broker->inode_ranges[i], range))
        i++;
    /* So many ranges come only from a file system whose numbers are hashes already. */
    if (i == INODE_RANGES_MAX)
        return (file.ino ^ file.dev) | 1ULL << 63;
    if (i == broker->inode_range_count)
        broker->inode_ranges[broker->inode_range_count++] = range;
    return (uint64_t)(i + 1) << INODE_LOW_BITS | (file.ino & ((1ULL << INODE_LOW_BITS) - 1));
}

void guest_inode_adopt(Broker *broker, uint64_t inode, FileId file)
{
    uint64_t i = (inode >> INODE_LOW_BITS) - 1;
    if (i < broker->inode_range_count && broker->inode_ranges[i].dev == MADE_UP_DEVICE)
        broker->inode_ranges[i].dev = file.dev;
}

struct fuse_attr guest_attributes(Broker *broker, const struct stat *st)
{
    return (struct fuse_attr){
        .ino = guest_inode(broker, file_id(st)),
        .size = (uint64_t)st->st_size,
        .blocks = (uint64_t)st->st_blocks,
        .atime = (uint64_t)st->st_atim.tv_sec,
        .mtime = (uint64_t)st->st_mtim.tv_sec,
        .ctime = (uint64_t)st->st_ctim.tv_sec,
        .atimensec = (uint32_t)st->st_atim.tv_nsec,
        .mtimensec = (uint32_t)st->st_mtim.tv_nsec,
        .ctimensec = (uint32_t)st->st_ctim.tv_nsec,
        .mode = st->st_mode & ~(mode_t)(S_ISUID | S_ISGID),
        .nlink = (uint32_t)st->st_nlink,
        /* C libraries size their buffers by this, and each refill is a round trip. */
        .blksize = S_ISREG(st->st_mode) ? 64 * 1024 : BLOCK_BYTES,
    };
}

struct fuse_attr owned_attributes(Broker *broker, const Spot *spot, const struct stat *st)
{
    struct fuse_attr attributes = guest_attributes(broker, st);
    attributes.uid = spot->origin ? broker->uid : 0;
    attributes.gid = spot->origin ? broker->gid : 0;
    return attributes;
}

static struct stat made_up_folder(ino_t ino)
{
    return (struct stat){
        .st_dev = MADE_UP_DEVICE, .st_ino = ino, .st_mode = S_IFDIR | 0755, .st_nlink = 1};
}

int stat_adjust(const Broker *broker, const Spot *spot, int status, struct stat *st)
{
    int r = status;
    if (r == 0 && !type_is_served(st->st_mode))
        r = -ENOENT;
    if (r == 0 && (spot->origin || S_ISDIR(st->st_mode)))
        return 0;

    for (size_t i = 0; i < broker->shares.count; i++) {
        const char *rest = share_mounted_beneath(&broker->shares.items[i], spot);
        if (rest && (r < 0 || rest[0])) {
            /* The first share beneath it, and how much of that one's target it is. */
            *st = made_up_folder((i + 1) * PATH_MAX + strlen(spot->guest));
            return 0;
        }
    }
    if (r < 0 && !spot->origin && strcmp(spot->guest, "/") == 0) {
        *st = made_up_folder(FUSE_ROOT_ID + 1);
        return 0;
    }
    return r;
}

int stat_as_seen(const Broker *broker, const Spot *spot, struct stat *ret_st)
{
    return stat_adjust(broker, spot, spot_stat(spot, ret_st), ret_st);
}

int stat_node(Broker *broker, const Node *node, const Spot *spot, struct stat *ret_st)
{
    if (node->handles && node->handles->staged)
        return staged_stat(node->handles->staged, ret_st);
    if (node->handles && node->handles->fd >= 0)
        return fstat(node->handles->fd, ret_st) < 0 ? -errno : 0;
    int r = node_is_named(node) ? stat_as_seen(broker, spot, ret_st) : -ESTALE;
    return r == 0 && !node_matches(node, ret_st) ? -ESTALE : r;
}

int handle_getattr(Broker *broker, const Request *request)
{
    struct stat st = made_up_folder(FUSE_ROOT_ID);
    struct fuse_attr_out out = {.attr_valid = FOR_EVER_SECONDS};
    Spot spot = {0};
    if (request->node->parent) {
        int r = node_locate(request->node, &broker->shares, &spot);
        if (r == 0)
            r = stat_node(broker, request->node, &spot, &st);
        if (r < 0)
            return r;
        out.attr_valid = cache_seconds(&spot);
    }
    out.attr = owned_attributes(broker, &spot, &st);
    return REPLY(request, out);
}

int access_as_seen(const Broker *broker, const Spot *spot, const struct stat *st, int mask)
{
    Bars bars = judge_spot(&broker->judge, spot);
    /* Of a folder the question is whether names can be made in it, as they can in .git. */
    Bars barring = S_ISDIR(st->st_mode) ? BARS_WRITING & ~BAR_OBEYED : BARS_WRITING;
    if ((mask & W_OK) && (bars & barring))
        return bars & BAR_READ_ONLY ? -EROFS : -EACCES;
    /* The host would say no for every file, because the jail's mounts are noexec. */
    if ((mask & X_OK) && !S_ISDIR(st->st_mode)) {
        if (!(st->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
            return -EACCES;
        mask &= ~X_OK;
    }
    return st->st_dev == MADE_UP_DEVICE ? 0 : spot_access(spot, mask);
}

int handle_access(Broker *broker, const Request *request)
{
    int mask = (int)(request->in.access.mask & (R_OK | W_OK | X_OK));
    if (!request->node->parent)
        return mask & W_OK ? -EROFS : 0;
    Spot spot;
    struct stat st = {0};
    int r = locate_node(broker, request->node, &spot);
    if (r == 0)
        r = stat_node(broker, request->node, &spot, &st);
    return r < 0 ? r : access_as_seen(broker, &spot, &st, mask);
}

int handle_statfs(Broker *broker, const Request *request)
{
    struct statfs disk = {.f_bsize = BLOCK_BYTES, .f_frsize = BLOCK_BYTES};
    Spot spot;
    if (node_locate(request->node, &broker->shares, &spot) == 0 && spot.origin) {
        AUTO_CLOSE int fd = spot_open(&spot, O_PATH, 0);
        int whole_fd = spot_stage(&spot) ? spot.route->journal->folder_fd : spot.route->folder_fd;
        if (fstatfs(fd >= 0 ? fd : whole_fd, &disk) < 0)
            return -errno;
    }
    struct fuse_statfs_out out = {{
        .blocks = disk.f_blocks,
        .bfree = disk.f_bfree,
        .bavail = disk.f_bavail,
        .files = disk.f_files,
        .ffree = disk.f_ffree,
        .bsize = (uint32_t)disk.f_bsize,
        .frsize = (uint32_t)disk.f_frsize,
        .namelen = NAME_MAX,
    }};
    return REPLY(request, out);
}
