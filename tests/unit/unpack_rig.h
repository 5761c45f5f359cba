/* For the tests of src/unpack: archives with any entries, and a folder with a neighbour to spoil.
 */
#pragma once
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/listing.h"
#include "base/path.h"
#include "unit.h"
#include "unpack/unpack.h"

enum {
    ENTRY_TIME = 1700000000
};

/* `type` is tar's flag, and `text` the content or the target. */
typedef struct {
    char type;
    const char *name;
    const char *text;
    unsigned mode; /* 0 for 0644; NO_MODE for 0 */
} Entry;

#define NO_MODE 0100000
#define PLAIN(...) \
    { \
        '0', __VA_ARGS__ \
    }
#define HARD(name, target) \
    { \
        '1', name, target \
    }
#define LINK(name, target) \
    { \
        '2', name, target \
    }
#define FOLDER(name) \
    { \
        '5', name, "", 0755 \
    }
#define MARK(name) \
    { \
        '0', name, "" \
    }
#define ENTRIES(...) ((const Entry[]){__VA_ARGS__, {0}})

static inline void tar_add_header(Buf *out, const Entry *entry, uint64_t size)
{
    char header[512] = {0};
    snprintf(header, 100, "%s", entry->name);
    sprintf(header + 100, "%07o", (entry->mode ?: 0644) & 07777);
    sprintf(header + 124, "%011llo", (unsigned long long)size);
    sprintf(header + 136, "%011o", ENTRY_TIME);
    sprintf(header + 148, "        %c", entry->type);
    snprintf(header + 157, 100, "%s", strchr("12", entry->type) ? entry->text : "");
    memcpy(header + 257, "ustar\00000", 9);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof(header); i++)
        sum += (unsigned char)header[i];
    sprintf(header + 148, "%06o", sum);
    buf_add(out, header, sizeof(header));
}

static inline void add_zeros(Buf *out, size_t size)
{
    memset(buf_reserve(out, size), 0, size);
    buf_commit(out, size);
}

static inline void tar_add(Buf *out, const Entry *entry)
{
    bool is_link = strchr("12", entry->type);
    if (strlen(entry->name) >= 100 && !strchr("LK", entry->type))
        tar_add(out, &(Entry){'L', "long", entry->name});
    if (is_link && span_of(entry->text).size >= 100)
        tar_add(out, &(Entry){'K', "long", entry->text});
    Span content = span_of(is_link ? "" : entry->text);
    tar_add_header(out, entry, content.size);
    buf_add_span(out, content);
    add_zeros(out, -content.size & 511);
}

static inline Buf tar_of(const Entry *entries)
{
    Buf out = {0};
    for (; entries->name; entries++)
        tar_add(&out, entries);
    add_zeros(&out, 1024);
    return out;
}

/* Holds "in", where archives go, and "out/canary". */
static char scratch[PATH_MAX];

static inline int scratch_make(void **state)
{
    (void)state;
    AUTO_FREE char *pattern = path_join(getenv("TMPDIR") ?: "/tmp", "unpack-XXXXXX");
    umask(0);
    if (!mkdtemp(pattern) || !realpath(pattern, scratch) || chdir(scratch) < 0 ||
        mkdir("in", 0700) < 0 || mkdir("out", 0700) < 0)
        return -1;
    AUTO_CLOSE int fd = open("out/canary", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return write_all(fd, "alive", 5);
}

static inline int scratch_remove(void **state)
{
    (void)state;
    return tree_remove(AT_FDCWD, scratch);
}

static inline void empty_folder(void)
{
    assert_int_equal(tree_remove(AT_FDCWD, "in"), 0);
    assert_int_equal(mkdir("in", 0700), 0);
}

static inline struct stat stat_of(const char *path)
{
    struct stat st;
    assert_int_equal(lstat(path, &st), 0);
    return st;
}

/* Appends "folder/ file=content link>target ", in order, without the first `skip` bytes of each. */
static inline void describe_tree(const char *folder, size_t skip, Buf *out)
{
    AUTO_STRLIST StrList names = {0};
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_CLOEXEC);
    assert_int_equal(folder_list(fd, &names), 0);
    STRLIST_FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, name);
        char target[PATH_MAX] = "";
        Error err;
        if (S_ISDIR(stat_of(path).st_mode)) {
            buf_printf(out, "%s/ ", path + skip);
            describe_tree(path, skip, out);
        } else if (readlink(path, target, sizeof(target) - 1) > 0) {
            buf_printf(out, "%s>%s ", path + skip, target);
        } else {
            buf_printf(out, "%s=", path + skip);
            assert_int_equal(file_read(path, 4096, out, &err), 0);
            buf_add_byte(out, ' ');
        }
    }
}

static inline void assert_tree(const char *expected)
{
    AUTO_BUF Buf found = {0};
    describe_tree("in", strlen("in/"), &found);
    buf_truncate(&found, found.size ? found.size - 1 : 0);
    assert_string_equal(buf_span(&found).data, expected);
}

static inline void assert_nothing_outside(void)
{
    AUTO_STRLIST StrList names = {0};
    AUTO_CLOSE int fd = open(".", O_RDONLY | O_CLOEXEC);
    assert_int_equal(folder_list(fd, &names), 0);
    assert_int_equal(names.count, 2);
    AUTO_BUF Buf found = {0};
    describe_tree("out", 0, &found);
    assert_string_equal(buf_span(&found).data, "out/canary=alive ");
    assert_int_equal(stat_of("out/canary").st_nlink, 1);
    assert_int_equal(stat_of("out/canary").st_mode & 07777, 0600);
    assert_int_equal(stat_of("out").st_mode & 07777, 0700);
}
