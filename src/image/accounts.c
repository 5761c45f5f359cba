#include "image/accounts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/sys.h"

/* The fields of a line in either list. */
enum {
    FIELD_NAME = 0,
    FIELD_ID = 2,
    USER_GROUP = 3,
    USER_HOME = 5,
    GROUP_MEMBERS = 3,
};

/* Takes the text up to `separator` off the front of `rest`. */
static Span cut(Span *rest, char separator)
{
    const char *end = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    Span piece = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = end ? (Span){end + 1, rest->size - piece.size - 1} : span_of("");
    return piece;
}

static Span field_of(Span line, unsigned index)
{
    for (; index > 0; index--)
        cut(&line, ':');
    return cut(&line, ':');
}

/* Docker's range, which leaves out the -1 that means "no change" to the kernel. */
static bool read_id(Span text, uint32_t *ret_id)
{
    uint64_t id = 0;
    for (size_t i = 0; i < text.size; i++) {
        id = id * 10 + (uint64_t)(text.data[i] - '0');
        if (text.data[i] < '0' || text.data[i] > '9' || id > INT32_MAX)
            return false;
    }
    *ret_id = (uint32_t)id;
    return text.size > 0;
}

/* Finds the id of a number or name, and its first line, which stays absent if there is none. */
static bool find_account(Span list, Span wanted, uint32_t *ret_id, Span *ret_line)
{
    bool is_number = read_id(wanted, ret_id);
    while (list.size > 0) {
        Span line = cut(&list, '\n');
        uint32_t id = 0;
        if (read_id(field_of(line, FIELD_ID), &id) &&
            (is_number ? id == *ret_id : span_equal(field_of(line, FIELD_NAME), wanted))) {
            *ret_id = id;
            *ret_line = line;
            return true;
        }
    }
    return is_number;
}

static bool has_member(Span line, Span name)
{
    for (Span members = field_of(line, GROUP_MEMBERS); members.size > 0;)
        if (span_equal(cut(&members, ','), name))
            return true;
    return false;
}

static int add_groups(Span list, Span name, StrList *groups, Error *err)
{
    while (name.size > 0 && list.size > 0) {
        Span line = cut(&list, '\n');
        uint32_t id = 0;
        if (!has_member(line, name) || !read_id(field_of(line, FIELD_ID), &id))
            continue;
        if (groups->count == ACCOUNTS_MAX_GROUPS)
            return error_set(err, -E2BIG, "the image's user is in more than %d groups",
                             ACCOUNTS_MAX_GROUPS);
        strlist_take(groups, xasprintf("%u", id));
    }
    return 0;
}

static int refuse_name(const char *kind, Span name, Error *err)
{
    error_record(err, -ENOENT, "the image has no %s \"%.*s\"", kind, (int)name.size, name.data);
    return error_fix(err, -ENOENT, "Name another, or a number, with --user.");
}

int accounts_choose(const char *user, Span passwd, Span group, Launch *launch, Error *err)
{
    Span group_name = span_of(user);
    Span name = cut(&group_name, ':');
    Span line = {0};
    if (!find_account(passwd, name.size ? name : span_of("0"), &launch->uid, &line))
        return refuse_name("user", name, err);
    Span home = field_of(line, USER_HOME);
    if (home.size > 0 && home.size < PATH_MAX)
        launch->home = xstrndup(home.data, home.size);

    if (group_name.size > 0)
        return find_account(group, group_name, &launch->gid, &line)
                   ? 0
                   : refuse_name("group", group_name, err);
    if (line.data && !read_id(field_of(line, USER_GROUP), &launch->gid))
        return error_set(err, -EBADMSG, "the image's /etc/passwd gives its user no valid group");
    return add_groups(group, field_of(line, FIELD_NAME), &launch->groups, err);
}

/* A missing list is an empty one. A stored tree holds no FIFO or device. */
static int read_list(int root_fd, const char *path, Buf *out, Error *err)
{
    AUTO_CLOSE int fd = sys_open_in_root(root_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd == -ENOENT || fd == -ENOTDIR)
        return 0;
    int r = fd < 0 ? fd : read_all(fd, ACCOUNTS_MAX_FILE_BYTES, out);
    if (r == -EFBIG)
        return error_set(err, r, "the image's %s is over the limit of 16M", path);
    return r < 0 ? error_sys(err, r, "cannot read the image's %s", path) : 0;
}

int accounts_apply(const char *user, const char *root, Launch *launch, Error *err)
{
    AUTO_CLOSE int root_fd = sys_open_canonical(root, O_PATH | O_DIRECTORY);
    if (root_fd < 0)
        return error_sys(err, root_fd, "cannot open %s", root);
    AUTO_BUF Buf passwd = {0};
    AUTO_BUF Buf group = {0};
    int r = read_list(root_fd, "/etc/passwd", &passwd, err);
    if (r == 0)
        r = read_list(root_fd, "/etc/group", &group, err);
    return r < 0 ? r : accounts_choose(user, buf_span(&passwd), buf_span(&group), launch, err);
}
