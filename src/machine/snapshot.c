#include "machine/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

enum {
    PAGE_BYTES = 4096,
    COPY_BYTES = 256 * PAGE_BYTES,
    DECLINED_FOR_S = 3600,
    /*
     * Every snapshot is given this time of change. Whatever writes to it or cuts it short sets
     * another, so damage shows without reading the whole file at every start.
     */
    SEALED_TIME_S = 1000000000,
};

static const char MAGIC[16] = "fourwalls snap 1";

/* Follows the memory, and is followed by the parts. */
typedef struct {
    char magic[sizeof(MAGIC)];
    uint64_t memory_bytes;
    uint64_t part_bytes[PART_COUNT];
} Header;

static char *file_of(const char *path)
{
    return xasprintf("%s.snap", path);
}

static bool read_parts(Snapshot *snapshot)
{
    struct stat st;
    Header header;
    if (fstat(snapshot->fd, &st) < 0 || !S_ISREG(st.st_mode) ||
        st.st_mtim.tv_sec != SEALED_TIME_S ||
        lseek(snapshot->fd, (off_t)snapshot->memory_bytes, SEEK_SET) < 0 ||
        read_exact(snapshot->fd, &header, sizeof(header)) < 0 ||
        memcmp(header.magic, MAGIC, sizeof(MAGIC)) != 0 ||
        header.memory_bytes != snapshot->memory_bytes)
        return false;

    uint64_t total = header.memory_bytes + sizeof(header);
    for (SnapshotPart part = 0; part < PART_COUNT; part++) {
        size_t size = header.part_bytes[part];
        if (size > SNAPSHOT_MAX_PART_BYTES ||
            read_exact(snapshot->fd, buf_reserve(&snapshot->parts[part], size), size) < 0)
            return false;
        buf_commit(&snapshot->parts[part], size);
        total += size;
    }
    return total == (uint64_t)st.st_size;
}

Snapshot *snapshot_open(const char *path, uint64_t memory_bytes)
{
    AUTO_FREE char *file = file_of(path);
    int fd = open(file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    Snapshot *snapshot = NEW(Snapshot);
    *snapshot = (Snapshot){.fd = fd, .memory_bytes = memory_bytes};
    if (!read_parts(snapshot)) {
        snapshot_drop(snapshot, path);
        snapshot_free(snapshot);
        return NULL;
    }
    /* The cache gives up what was used longest ago. */
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
    return snapshot;
}

void snapshot_free(Snapshot *snapshot)
{
    if (!snapshot)
        return;
    close(snapshot->fd);
    for (SnapshotPart part = 0; part < PART_COUNT; part++)
        buf_free(&snapshot->parts[part]);
    free(snapshot);
}

static int write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    return lseek(fd, (off_t)offset, SEEK_SET) < 0 ? -errno : write_all(fd, data, size);
}

static int write_filled_pages(int fd, const char *pages, size_t size, uint64_t offset)
{
    static const char ZEROES[PAGE_BYTES];
    size_t start = 0;
    for (size_t at = 0; at <= size; at += PAGE_BYTES) {
        if (at < size && memcmp(pages + at, ZEROES, PAGE_BYTES) != 0)
            continue;
        int r = at > start ? write_at(fd, pages + start, at - start, offset + start) : 0;
        if (r < 0)
            return r;
        start = at + PAGE_BYTES;
    }
    return 0;
}

static int copy_sparse(int from_fd, int to_fd, uint64_t size)
{
    AUTO_FREE char *pages = xcalloc(1, COPY_BYTES);
    for (uint64_t at = 0; at < size;) {
        off_t data = lseek(from_fd, (off_t)at, SEEK_DATA);
        if (data < 0)
            return errno == ENXIO ? 0 : -errno;
        at = (uint64_t)data / PAGE_BYTES * PAGE_BYTES;
        if (at >= size)
            break;
        size_t step = size - at < COPY_BYTES ? size - at : COPY_BYTES;
        ssize_t n = pread(from_fd, pages, step, (off_t)at);
        if (n != (ssize_t)step)
            return n < 0 ? -errno : -EIO;
        int r = write_filled_pages(to_fd, pages, step, at);
        if (r < 0)
            return r;
        at += step;
    }
    return 0;
}

int snapshot_copy_memory(const Snapshot *snapshot, int to_fd)
{
    return copy_sparse(snapshot->fd, to_fd, snapshot->memory_bytes);
}

static int fill(int fd, int memory_fd, uint64_t memory_bytes, const Buf parts[PART_COUNT])
{
    Header header = {.memory_bytes = memory_bytes};
    memcpy(header.magic, MAGIC, sizeof(MAGIC));
    for (SnapshotPart part = 0; part < PART_COUNT; part++)
        header.part_bytes[part] = parts[part].size;

    int r = copy_sparse(memory_fd, fd, memory_bytes);
    if (r == 0)
        r = write_at(fd, &header, sizeof(header), memory_bytes);
    for (SnapshotPart part = 0; r == 0 && part < PART_COUNT; part++)
        r = write_all(fd, parts[part].data, parts[part].size);
    const struct timespec times[] = {{.tv_nsec = UTIME_NOW}, {.tv_sec = SEALED_TIME_S}};
    if (r == 0 && (futimens(fd, times) < 0 || fsync(fd) < 0))
        return -errno;
    return r;
}

int snapshot_write(const char *path, int memory_fd, uint64_t memory_bytes,
                   const Buf parts[PART_COUNT], Error *err)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *file = file_of(path);
    /* The cache may have been deleted since the session began. */
    (void)folder_make(AT_FDCWD, folder, 0700);
    AUTO_CLOSE int fd = file_open_unnamed(folder, err);
    if (fd < 0)
        return fd;
    int r = fill(fd, memory_fd, memory_bytes, parts);
    if (r < 0)
        return error_sys(err, r, "cannot write to %s", folder);
    /* Replacing would take a second name, which a kill could leave behind. */
    unlink(file);
    return file_publish(fd, file, err);
}

void snapshot_drop(const Snapshot *snapshot, const char *path)
{
    AUTO_FREE char *file = file_of(path);
    struct stat ours;
    struct stat named;
    if (fstat(snapshot->fd, &ours) == 0 && lstat(file, &named) == 0 && ours.st_ino == named.st_ino)
        (void)tree_remove(AT_FDCWD, file);
}

int snapshot_lock(const char *path)
{
    AUTO_FREE char *file = xasprintf("%s.lock", path);
    AUTO_CLOSE int fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -errno : MOVE_FD(fd);
}

void snapshot_decline(const char *path)
{
    AUTO_FREE char *file = xasprintf("%s.declined", path);
    AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    futimens(fd, NULL);
}

bool snapshot_is_declined(const char *path)
{
    AUTO_FREE char *file = xasprintf("%s.declined", path);
    struct stat st;
    return stat(file, &st) == 0 && labs(time(NULL) - st.st_mtime) < DECLINED_FOR_S;
}
