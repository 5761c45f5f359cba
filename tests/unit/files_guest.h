/* Plays a guest's kernel against a broker in this process, on a temporary folder. */
#pragma once
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "files/broker.h"
#include "unit.h"

/* Tests run in that folder, and every path here is relative to it. */
static struct {
    char *folder;
    FilesSetup setup;
    Broker *broker;
    void (*serve)(Span request, Buf *out); /* in place of that */
    uint64_t unique;
    Buf reply;   /* the last one's body */
    Buf record;  /* a line for each report: "OP PATH[ TO][ DENIED]" */
    Buf notices; /* as the user sees them */
} guest;

#define GUEST_TEST(name) cmocka_unit_test_setup_teardown(name, guest_set_up, guest_tear_down)
#define assert_ok(call) assert_int_equal((call), 0)
#define assert_fails(call, code) assert_int_equal(-(call), (code))
#define BYTES_OF(value) ((Span){(const char *)&(value), sizeof(value)})
#define NOTHING span_of("")

enum {
    UNANSWERED = 1
};

/* Appends `text` without the temporary folder's name. */
static inline void add_shortened(Buf *out, Span text)
{
    AUTO_FREE char *prefix = xasprintf("%s/", guest.folder);
    const char *end = text.data + text.size;
    for (const char *at = text.data, *found; at < end; at = found + strlen(prefix)) {
        found = memmem(at, (size_t)(end - at), prefix, strlen(prefix));
        buf_add(out, at, (size_t)((found ?: end) - at));
        if (!found)
            break;
    }
}

static inline void on_file(const FileReport *report)
{
    buf_printf(&guest.record, "%.*s ", (int)report->op.size, report->op.data);
    add_shortened(&guest.record, report->path);
    buf_add_text(&guest.record, report->to.size ? " " : "");
    add_shortened(&guest.record, report->to);
    buf_add_text(&guest.record, report->denial.size ? " DENIED\n" : "\n");
}

static inline void on_notice(const Error *message)
{
    AUTO_BUF Buf text = {0};
    error_format(message, &text);
    add_shortened(&guest.notices, buf_span(&text));
}

static inline int guest_set_up(void **state __attribute__((unused)))
{
    AUTO_FREE char *pattern = path_join(getenv("TMPDIR") ?: "/tmp", "fourwalls-test-XXXXXX");
    guest.folder = realpath(mkdtemp(pattern), NULL);
    umask(022);
    return chdir(guest.folder);
}

static inline int guest_tear_down(void **state __attribute__((unused)))
{
    broker_free(MOVE_PTR(guest.broker));
    files_setup_free(&guest.setup);
    buf_free(&guest.reply);
    buf_free(&guest.record);
    buf_free(&guest.notices);
    AUTO_FREE char *folder = MOVE_PTR(guest.folder);
    return chdir("/") ?: tree_remove(AT_FDCWD, folder);
}

/* The host's side. */

static inline void host_folder(const char *path)
{
    assert_ok(folder_make(AT_FDCWD, path, 0755));
}

static inline void host_write(const char *path, const char *content)
{
    AUTO_FREE char *whole = path_join(guest.folder, path);
    AUTO_FREE char *parent = path_parent(whole);
    host_folder(parent);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    assert_ok(write_all(fd, content, strlen(content)));
}

static inline bool host_has(const char *path)
{
    struct stat st;
    return lstat(path, &st) == 0;
}

static inline void assert_host_holds(const char *path, const char *content)
{
    AUTO_BUF Buf bytes = {0};
    Error err;
    assert_ok(file_read(path, 1 << 20, &bytes, &err));
    assert_string_equal(buf_span(&bytes).data, content);
}

static inline void share_at(ShareKind kind, const char *path, const char *target)
{
    AUTO_FREE char *source = path_join(guest.folder, path);
    if (!host_has(path))
        host_folder(path);
    files_setup_add(&guest.setup, kind, source, target ?: source);
}

static inline void share(ShareKind kind, const char *path)
{
    share_at(kind, path, NULL);
}

/* Requests. Each returns 0, a negative errno or UNANSWERED. */

static inline int take_reply(const Buf *out)
{
    struct fuse_out_header header;
    if (out->size == 0)
        return UNANSWERED;
    Reader reader = reader_of(buf_span(out));
    reader_copy(&reader, &header, sizeof(header));
    assert_int_equal(header.len, out->size);
    buf_truncate(&guest.reply, 0);
    buf_add_span(&guest.reply, reader.rest);
    return header.error;
}

static inline int send_request(uint32_t opcode, uint64_t node, Span fixed, Span tail)
{
    struct fuse_in_header header = {(uint32_t)(sizeof(header) + fixed.size + tail.size), opcode,
                                    ++guest.unique, node};
    AUTO_BUF Buf in = {0};
    AUTO_BUF Buf out = {0};
    Error err;
    buf_add_span(&in, BYTES_OF(header));
    buf_add_span(&in, fixed);
    buf_add_span(&in, tail);
    if (guest.serve)
        guest.serve(buf_span(&in), &out);
    else
        assert_int_equal(broker_serve(guest.broker, buf_span(&in), &out, &err), in.size);
    return take_reply(&out);
}

/* The last reply's body, from `offset` on, as a `Type`. */
#define REPLY_AT(Type, offset) \
    ({ \
        Type value_; \
        assert_true(guest.reply.size >= (offset) + sizeof(value_)); \
        memcpy(&value_, guest.reply.data + (offset), sizeof(value_)); \
        value_; \
    })
#define REPLY_AS(Type) REPLY_AT(Type, 0)

static inline Span with_nul(const char *text)
{
    return (Span){text, strlen(text) + 1};
}

static inline void guest_greet(void)
{
    struct fuse_init_in init = {7, 41, 128 * 1024, UINT32_MAX, UINT32_MAX};
    assert_ok(send_request(FUSE_INIT, 0, BYTES_OF(init), NOTHING));
}

/* A broker for the shares so far. */
static inline Broker *new_broker(void)
{
    Broker *broker;
    AUTO_STRLIST StrList paths = {0};
    for (size_t i = 0; i < guest.setup.share_count; i++)
        strlist_add(&paths, guest.setup.shares[i].source);
    Error err;
    Reporter reporter = {on_file, on_notice};
    assert_ok(broker_new(&guest.setup, paths.items, reporter, &broker, &err));
    return broker;
}

/* Starts a session, which takes notes as most real ones do. The caller frees any earlier one. */
static inline void guest_start(void)
{
    guest.broker = new_broker();
    broker_start_noting(guest.broker);
    guest_greet();
}

static inline void guest_restart(void)
{
    broker_free(MOVE_PTR(guest.broker));
    guest_start();
}

/* Guest paths start in the top folder: "0/a" is the name "a" in the first share. */
static inline int walk(const char *path, size_t size, uint64_t *ret_node)
{
    AUTO_FREE char *names = xstrndup(path, size);
    char *rest = NULL;
    *ret_node = FUSE_ROOT_ID;
    for (char *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        int r = send_request(FUSE_LOOKUP, *ret_node, NOTHING, with_nul(name));
        if (r < 0)
            return r;
        *ret_node = REPLY_AS(struct fuse_entry_out).nodeid;
        if (*ret_node == 0)
            return -ENOENT;
    }
    return 0;
}

static inline int guest_find(const char *path)
{
    uint64_t node;
    return walk(path, strlen(path), &node);
}

static inline uint64_t node_of(const char *path)
{
    uint64_t node;
    assert_ok(walk(path, strlen(path), &node));
    return node;
}

static inline struct fuse_entry_out entry_of(const char *path)
{
    node_of(path);
    return REPLY_AS(struct fuse_entry_out);
}

static inline int on_node(uint32_t opcode, const char *path, Span fixed)
{
    uint64_t node;
    return walk(path, strlen(path), &node) ?: send_request(opcode, node, fixed, NOTHING);
}

/* Unlike a real kernel, this does not look the last name up first. */
static inline int on_name(uint32_t opcode, const char *path, Span fixed, const char *second)
{
    const char *name = path_name(path);
    AUTO_BUF Buf tail = {0};
    buf_add_span(&tail, with_nul(name));
    buf_add_span(&tail, second ? with_nul(second) : NOTHING);
    uint64_t folder;
    return walk(path, (size_t)(name - path), &folder)
               ?: send_request(opcode, folder, fixed, buf_span(&tail));
}

static inline int guest_open(const char *path, uint32_t flags)
{
    struct fuse_open_in in = {flags};
    return on_node(FUSE_OPEN, path, BYTES_OF(in));
}

static inline uint64_t handle_of(const char *path, uint32_t flags)
{
    assert_ok(guest_open(path, flags));
    return REPLY_AS(struct fuse_open_out).fh;
}

static inline void guest_close(uint64_t handle)
{
    struct fuse_release_in in = {handle};
    assert_ok(send_request(FUSE_RELEASE, 0, BYTES_OF(in), NOTHING));
}

static inline int write_to(uint64_t handle, uint32_t flags, const char *text)
{
    struct fuse_write_in in = {.fh = handle, .size = (uint32_t)strlen(text), .flags = flags};
    return send_request(FUSE_WRITE, 0, BYTES_OF(in), span_of(text));
}

static inline int read_from(uint64_t node, uint64_t handle)
{
    struct fuse_read_in in = {.fh = handle, .size = 4096};
    return send_request(FUSE_READ, node, BYTES_OF(in), NOTHING);
}

/* Leaves the content in guest.reply. */
static inline int guest_read(const char *path)
{
    int r = guest_open(path, O_RDONLY);
    uint64_t handle = r == 0 ? REPLY_AS(struct fuse_open_out).fh : 0;
    return r ?: read_from(node_of(path), handle);
}

static inline void assert_guest_reads(const char *path, const char *content)
{
    assert_ok(guest_read(path));
    assert_string_equal(guest.reply.data, content);
}

/* Creates or overwrites, as a shell's > does. */
static inline int guest_write(const char *path, const char *text)
{
    struct fuse_create_in in = {O_WRONLY | O_TRUNC, 0666};
    bool exists = guest_find(path) == 0;
    int r = exists ? guest_open(path, in.flags) : on_name(FUSE_CREATE, path, BYTES_OF(in), NULL);
    if (r < 0)
        return r;
    size_t offset = exists ? 0 : sizeof(struct fuse_entry_out);
    uint64_t handle = REPLY_AT(struct fuse_open_out, offset).fh;
    r = write_to(handle, 0, text);
    guest_close(handle);
    return r;
}

static inline int guest_mkdir(const char *path)
{
    struct fuse_mkdir_in in = {0777};
    return on_name(FUSE_MKDIR, path, BYTES_OF(in), NULL);
}

static inline int guest_symlink(const char *target, const char *path)
{
    return on_name(FUSE_SYMLINK, path, NOTHING, target);
}

static inline int guest_unlink(const char *path)
{
    return on_name(FUSE_UNLINK, path, NOTHING, NULL);
}

static inline int guest_rmdir(const char *path)
{
    return on_name(FUSE_RMDIR, path, NOTHING, NULL);
}

static inline int guest_link(const char *from, const char *to)
{
    struct fuse_link_in in;
    return walk(from, strlen(from), &in.oldnodeid) ?: on_name(FUSE_LINK, to, BYTES_OF(in), NULL);
}

static inline int guest_rename_with(const char *from, const char *to, uint32_t flags)
{
    struct fuse_rename2_in in = {.flags = flags};
    return walk(to, (size_t)(path_name(to) - to), &in.newdir)
               ?: on_name(FUSE_RENAME2, from, BYTES_OF(in), path_name(to));
}

static inline int guest_rename(const char *from, const char *to)
{
    return guest_rename_with(from, to, 0);
}

static inline int guest_set(const char *path, struct fuse_setattr_in in)
{
    return on_node(FUSE_SETATTR, path, BYTES_OF(in));
}

static inline int guest_chmod(const char *path, uint32_t mode)
{
    return guest_set(path, (struct fuse_setattr_in){.valid = FATTR_MODE, .mode = mode});
}

/* Adds the names in one reply of at most `size` bytes. Returns false at the end. */
static inline bool list_more(uint64_t handle, uint64_t *offset, uint32_t size, StrList *names)
{
    struct fuse_read_in in = {handle, *offset, size};
    assert_ok(send_request(FUSE_READDIR, 0, BYTES_OF(in), NOTHING));
    for (size_t at = 0; at < guest.reply.size;) {
        struct fuse_dirent entry = REPLY_AT(struct fuse_dirent, at);
        strlist_take(names, xstrndup(guest.reply.data + at + FUSE_NAME_OFFSET, entry.namelen));
        *offset = entry.off;
        at += FUSE_DIRENT_SIZE(&entry);
    }
    return guest.reply.size > 0;
}

static inline uint64_t folder_handle_of(const char *path)
{
    struct fuse_open_in in = {0};
    assert_ok(on_node(FUSE_OPENDIR, path, BYTES_OF(in)));
    return REPLY_AS(struct fuse_open_out).fh;
}

static inline int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* `expected` is the sorted names, each followed by a space. */
static inline void assert_guest_lists(const char *path, const char *expected)
{
    AUTO_STRLIST StrList names = {0};
    AUTO_BUF Buf text = {0};
    uint64_t handle = folder_handle_of(path);
    for (uint64_t offset = 0; list_more(handle, &offset, 4096, &names);)
        ;
    if (names.items)
        qsort(names.items, names.count, sizeof(char *), compare_names);
    STRLIST_FOREACH (name, &names)
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            buf_printf(&text, "%s ", name);
    assert_string_equal(buf_span(&text).data, expected);
}

/* These compare all since the last call. */
static inline void assert_record(const char *expected)
{
    assert_string_equal(buf_span(&guest.record).data, expected);
    buf_free(&guest.record);
}

static inline void assert_notices(const char *expected)
{
    assert_string_equal(buf_span(&guest.notices).data, expected);
    buf_free(&guest.notices);
}
