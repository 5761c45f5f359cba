#include "package/entry.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/sys.h"
#include "package/tree.h"
#include "wire/codec.h"

#define SEAL "seal"

enum {
    SEAL_VERSION = 1,
    SEAL_MAX_BYTES = 256 * 1024 * 1024,
};

/* Reading the whole tree would slow every start, so the times of its folders stand in for it. */
typedef struct {
    char content[SHA256_HEX_SIZE];
    char times[SHA256_HEX_SIZE];
    StrList folders;
} Seal;

static void seal_free(Seal *seal)
{
    strlist_free(&seal->folders);
}

static void add_time(Sha256 *hash, int tree_fd, const char *path)
{
    struct stat st = {0};
    (void)fstatat(tree_fd, path, &st, AT_SYMLINK_NOFOLLOW);
    const int64_t fields[] = {st.st_mtim.tv_sec, st.st_mtim.tv_nsec, st.st_size, st.st_mode};
    sha256_add(hash, (Span){(const char *)fields, sizeof(fields)});
}

static void hash_times(int tree_fd, const StrList *folders, const char *bin,
                       char ret_hex[SHA256_HEX_SIZE])
{
    Sha256 *hash = sha256_new();
    add_time(hash, tree_fd, bin ?: ".");
    STRLIST_FOREACH (folder, folders)
        add_time(hash, tree_fd, folder);
    sha256_finish(hash, ret_hex);
}

static int check_program(int tree_fd, const char *bin, Error *err)
{
    AUTO_CLOSE int bin_fd = sys_open_beneath(tree_fd, bin, O_PATH, 0);
    struct stat st;
    if (bin_fd < 0 || fstat(bin_fd, &st) < 0 || !S_ISREG(st.st_mode)) {
        error_record(err, -ENOEXEC, "the package's program %s is missing, or not a plain file",
                     bin);
        err->status = STATUS_CANNOT_RUN;
        return error_fix(err, -ENOEXEC, "Try another version, and without --ignore-scripts.");
    }
    return 0;
}

static int seal_make(int tree_fd, const char *bin, Seal *seal, Error *err)
{
    int r = bin ? check_program(tree_fd, bin, err) : 0;
    if (r == 0)
        r = tree_hash(tree_fd, seal->content, &seal->folders, err);
    hash_times(tree_fd, &seal->folders, bin, seal->times);
    return r;
}

static int seal_save(const char *entry, const Seal *seal, Error *err)
{
    AUTO_BUF Buf bytes = {0};
    put_u32(&bytes, SEAL_VERSION);
    buf_add(&bytes, seal->content, SHA256_HEX_SIZE - 1);
    buf_add(&bytes, seal->times, SHA256_HEX_SIZE - 1);
    put_strlist(&bytes, &seal->folders);
    AUTO_FREE char *path = path_join(entry, SEAL);
    return file_replace(path, buf_span(&bytes), err);
}

static int seal_load(int entry_fd, Seal *seal)
{
    AUTO_CLOSE int fd = sys_open_beneath(entry_fd, SEAL, O_RDONLY, 0);
    AUTO_BUF Buf bytes = {0};
    if (fd < 0 || read_all(fd, SEAL_MAX_BYTES, &bytes) < 0)
        return -EBADMSG;
    Reader reader = reader_of(buf_span(&bytes));
    if (reader_u32(&reader) != SEAL_VERSION)
        return -EBADMSG;
    reader_copy(&reader, seal->content, SHA256_HEX_SIZE - 1);
    reader_copy(&reader, seal->times, SHA256_HEX_SIZE - 1);
    reader_strlist(&reader, SEAL_MAX_BYTES / sizeof(uint32_t), PATH_MAX, &seal->folders);
    return reader_finish(&reader);
}

int entry_commit(const char *draft, const char *entry, const char *bin, Error *err)
{
    AUTO_FREE char *tree = path_join(draft, ENTRY_TREE);
    AUTO_CLOSE int tree_fd = sys_open_canonical(tree, O_RDONLY | O_DIRECTORY);
    if (tree_fd < 0)
        return error_sys(err, tree_fd, "cannot open %s", tree);
    AUTO(seal_free) Seal seal = {0};
    int r = seal_make(tree_fd, bin, &seal, err);
    if (r == 0)
        r = seal_save(draft, &seal, err);
    if (r < 0)
        return r;
    /* On disk first: after a power cut, empty files would lie under a good seal. */
    if (syncfs(tree_fd) < 0 || rename(draft, entry) < 0)
        return error_sys(err, -errno, "cannot store %s", entry);
    return 0;
}

void entry_unseal(int entry_fd)
{
    unlinkat(entry_fd, SEAL, 0);
}

static int check(const char *entry, int entry_fd, const char *bin, bool thorough)
{
    AUTO(seal_free) Seal sealed = {0};
    AUTO(seal_free) Seal now = {0};
    AUTO_CLOSE int tree_fd = sys_open_beneath(entry_fd, ENTRY_TREE, O_PATH | O_DIRECTORY, 0);
    if (tree_fd < 0 || seal_load(entry_fd, &sealed) < 0)
        return -EBADMSG;
    hash_times(tree_fd, &sealed.folders, bin, now.times);
    bool same_times = strcmp(now.times, sealed.times) == 0;
    if (same_times && !thorough)
        return 0;

    /* Times also change when a cache is copied. The content decides. */
    Error ignored;
    if (seal_make(tree_fd, bin, &now, &ignored) < 0 || strcmp(now.content, sealed.content) != 0) {
        /* Without its seal, the quick check finds it damaged as well. */
        entry_unseal(entry_fd);
        return -EBADMSG;
    }
    if (!same_times)
        (void)seal_save(entry, &now, &ignored);
    return 0;
}

int entry_open(const char *entry, const char *bin, bool thorough)
{
    AUTO_CLOSE int fd = sys_open_canonical(entry, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return fd;
    int r = flock(fd, LOCK_SH) < 0 ? -errno : check(entry, fd, bin, thorough);
    if (r < 0)
        return r;
    (void)futimens(fd, NULL);
    return MOVE_FD(fd);
}
