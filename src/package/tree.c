#include "package/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/sys.h"

enum {
    MAX_DEPTH = 128,
    MAX_ENTRIES = 1000 * 1000,
    MAX_GIB = 8,
};

typedef struct {
    int tree_fd;
    Sha256 *hash;
    StrList *folders;
    size_t entries;
    uint64_t bytes;
} Walk;

static int add_content(Walk *walk, int folder_fd, const char *name, const struct stat *st)
{
    walk->bytes += (uint64_t)st->st_size;
    if (walk->bytes > (uint64_t)MAX_GIB << 30)
        return -E2BIG;
    AUTO_CLOSE int fd = sys_open_beneath(folder_fd, name, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return fd;
    AUTO_FREE char *kind =
        xasprintf("%s %jd", st->st_mode & S_IXUSR ? "program" : "file", (intmax_t)st->st_size);
    sha256_add_field(walk->hash, span_of(kind));
    char bytes[32 * 1024];
    ssize_t size;
    while ((size = read(fd, bytes, sizeof(bytes))) > 0)
        sha256_add(walk->hash, (Span){bytes, (size_t)size});
    return size < 0 ? -errno : 0;
}

static int add_link(Walk *walk, int folder_fd, const char *name)
{
    char content[PATH_MAX];
    ssize_t size = readlinkat(folder_fd, name, content, sizeof(content));
    if (size < 0)
        return -errno;
    sha256_add_field(walk->hash, span_of("link"));
    sha256_add_field(walk->hash, (Span){content, (size_t)size});
    return 0;
}

static int add_folder(Walk *walk, const char *path, unsigned depth, Error *err);

static int add_entry(Walk *walk, int folder_fd, const char *path, unsigned depth, Error *err)
{
    const char *name = path_name(path);
    struct stat st;
    if (fstatat(folder_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return error_sys(err, -errno, "cannot inspect %s", path);
    sha256_add_field(walk->hash, span_of(path));

    int r;
    if (++walk->entries > MAX_ENTRIES || depth > MAX_DEPTH)
        r = -E2BIG;
    else if (S_ISDIR(st.st_mode))
        return add_folder(walk, path, depth, err);
    else if (S_ISLNK(st.st_mode))
        r = add_link(walk, folder_fd, name);
    else if (S_ISREG(st.st_mode))
        r = add_content(walk, folder_fd, name, &st);
    else
        return error_set(err, -EINVAL, "%s is not a file, folder or link", path);
    if (r == -E2BIG)
        return error_set(err, r, "the package has more than %d files, %d levels or %d GiB",
                         MAX_ENTRIES, MAX_DEPTH, MAX_GIB);
    return r < 0 ? error_sys(err, r, "cannot read %s", path) : 0;
}

static int add_folder(Walk *walk, const char *path, unsigned depth, Error *err)
{
    AUTO_CLOSE int fd = sys_open_beneath(walk->tree_fd, path, O_RDONLY | O_DIRECTORY, 0);
    AUTO_STRLIST StrList names = {0};
    int r = fd < 0 ? fd : folder_list(fd, &names);
    if (r < 0)
        return error_sys(err, r, "cannot list %s", path);
    sha256_add_field(walk->hash, span_of("folder"));
    strlist_add(walk->folders, path);

    for (size_t i = 0; r == 0 && i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        r = add_entry(walk, fd, inner, depth + 1, err);
    }
    return r;
}

int tree_hash(int tree_fd, char ret_hex[SHA256_HEX_SIZE], StrList *folders, Error *err)
{
    Walk walk = {.tree_fd = tree_fd, .hash = sha256_new(), .folders = folders};
    int r = add_folder(&walk, ".", 0, err);
    sha256_finish(walk.hash, ret_hex);
    return r;
}
