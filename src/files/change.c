/* The requests that change something: each is judged here, and carried out by its share's Disk. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "files/disk.h"
#include "files/permit.h"

enum {
    /* Never a set-id bit. */
    MODE_BITS = 0777 | S_ISVTX
};

const Disk *disk_of(const Spot *spot)
{
    if (spot_stage(spot))
        return &DISK_STAGED;
    return spot->route && spot->route->keeper ? &DISK_UNDO : &DISK_PLAIN;
}

/* The first steps of making the request's name. */
static int prepare_new(Broker *broker, const Request *request, Op op, Spot *ret_spot)
{
    int r = nodes_full(&broker->nodes)
                ? -ENFILE
                : locate_child(broker, request->node, request->name, ret_spot);
    return r < 0 ? r : permit_make(broker, op, ret_spot, request->text);
}

/* Only a file on the host has a descriptor. */
static int create_file(Broker *broker, const Request *request, mode_t mode, Spot *ret_spot,
                       int *ret_fd)
{
    int r = prepare_new(broker, request, OP_CREATE, ret_spot);
    if (r < 0 || spot_stage(ret_spot))
        return r ?: create_staged(broker, ret_spot, mode & MODE_BITS);
    *ret_fd = disk_of(ret_spot)->create(broker, ret_spot, mode & MODE_BITS);
    return *ret_fd < 0 ? *ret_fd : 0;
}

int handle_create(Broker *broker, const Request *request)
{
    const struct fuse_create_in *in = &request->in.create;
    if (handles_full(&broker->nodes))
        return -ENFILE;
    Spot spot;
    AUTO_CLOSE int fd = -1;
    int made = create_file(broker, request, in->mode, &spot, &fd);
    /* Someone else may have made it since the guest looked. */
    if (made < 0 && (made != -EEXIST || (in->flags & O_EXCL)))
        return made;
    Node *node;
    int r = reply_entry(broker, request, &spot, &node);
    if (r < 0)
        return r == -ENOENT ? -EACCES : r;

    struct stat st;
    if (made < 0)
        r = reply_open(broker, request, node, in->flags);
    else if (spot_stage(&spot))
        r = reply_staged(broker, request, node, &spot, O_RDWR, true);
    else if (fstat(fd, &st) < 0 || !node_matches(node, &st))
        r = -ESTALE;
    else
        r = reply_handle(broker, request, node, MOVE_FD(fd), true);
    if (r < 0)
        nodes_forget(&broker->nodes, node, 1);
    return r;
}

int handle_mknod(Broker *broker, const Request *request)
{
    if (!S_ISREG(request->in.mknod.mode))
        return -EPERM;
    Spot spot;
    AUTO_CLOSE int fd = -1;
    return create_file(broker, request, request->in.mknod.mode, &spot, &fd)
               ?: reply_entry(broker, request, &spot, NULL);
}

int handle_mkdir(Broker *broker, const Request *request)
{
    Spot spot;
    int r = prepare_new(broker, request, OP_MKDIR, &spot);
    if (r == 0)
        r = disk_of(&spot)->make_folder(broker, &spot, request->in.mkdir.mode & MODE_BITS);
    return r < 0 ? r : reply_entry(broker, request, &spot, NULL);
}

int handle_symlink(Broker *broker, const Request *request)
{
    Spot spot;
    int r = prepare_new(broker, request, OP_SYMLINK, &spot);
    if (r == 0)
        r = disk_of(&spot)->make_symlink(broker, &spot, request->text);
    return r < 0 ? r : reply_entry(broker, request, &spot, NULL);
}

int handle_link(Broker *broker, const Request *request)
{
    const Node *node = nodes_get(&broker->nodes, request->in.link.oldnodeid);
    if (!node || nodes_full(&broker->nodes))
        return node ? -ENFILE : -ESTALE;
    Spot from;
    Spot to;
    struct stat st;
    int r = locate_node(broker, node, &from);
    if (r == 0)
        r = locate_child(broker, request->node, request->name, &to);
    if (r == 0)
        r = spot_stat(&from, &st);
    if (r != 0)
        return r;
    if (!node_matches(node, &st))
        return -ESTALE;
    if (from.route != to.route)
        return -EXDEV;

    r = permit_link(broker, &from, &st, &to);
    if (r == 0)
        r = disk_of(&to)->link(broker, &from, &to);
    if (r == 0)
        own_links_add(broker, &st);
    return r < 0 ? r : reply_entry(broker, request, &to, NULL);
}

int handle_remove(Broker *broker, const Request *request)
{
    Spot spot;
    int flags = request->opcode == FUSE_RMDIR ? AT_REMOVEDIR : 0;
    int r = locate_child(broker, request->node, request->name, &spot);
    if (r == 0)
        r = permit_remove(broker, &spot);
    if (r == 0)
        r = disk_of(&spot)->remove(broker, &spot, flags);
    if (r == 0)
        nodes_detach(&broker->nodes, nodes_child(&broker->nodes, request->node, request->name));
    return r;
}

static void rename_nodes(Nodes *nodes, const Request *request, Node *new_parent)
{
    Node *moved = nodes_child(nodes, request->node, request->name);
    Node *replaced = nodes_child(nodes, new_parent, request->text);
    nodes_detach(nodes, moved);
    nodes_detach(nodes, replaced);
    /* The first move must not free the folder that the second one needs. */
    request->node->lookups++;
    nodes_move(nodes, moved, new_parent, request->text);
    if ((request->in.rename.flags & RENAME_EXCHANGE) && replaced != moved)
        nodes_move(nodes, replaced, request->node, request->name);
    nodes_forget(nodes, request->node, 1);
}

int handle_rename(Broker *broker, const Request *request)
{
    unsigned flags = request->in.rename.flags;
    Node *new_parent = nodes_get(&broker->nodes, request->in.rename.newdir);
    if (!new_parent)
        return -ESTALE;
    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    Spot from;
    Spot to;
    int r = locate_child(broker, request->node, request->name, &from);
    if (r == 0)
        r = locate_child(broker, new_parent, request->text, &to);
    if (r == 0)
        r = permit_rename(broker, &from, &to, flags == RENAME_EXCHANGE);
    if (r == 0)
        r = disk_of(&to)->rename(broker, &from, &to, flags);
    if (r == 0)
        rename_nodes(&broker->nodes, request, new_parent);
    return r;
}

static int find_subject(Broker *broker, const Node *node, Subject *subject)
{
    subject->node = node;
    subject->fd = -1;
    subject->staged = NULL;
    int r = node_locate(node, &broker->shares, &subject->spot);
    if (r == 0)
        r = stat_node(broker, node, &subject->spot, &subject->st);
    if (r < 0)
        return r;
    /* A file that was opened for reading may have got a protected name on the host since. */
    for (const Handle *handle = node->handles; handle; handle = handle->next)
        if (handle->writable || (subject->fd < 0 && subject->st.st_nlink == 0)) {
            subject->fd = handle->fd;
            subject->staged = handle->staged;
        }
    if (subject->fd >= 0 || subject->staged)
        return 0;
    r = node_is_named(node) ? spot_stat(&subject->spot, &subject->st) : -ESTALE;
    return r == 0 && !node_matches(node, &subject->st) ? -ESTALE : r;
}

static struct timespec time_of(uint32_t valid, uint32_t given, uint32_t now, uint64_t seconds,
                               uint32_t nanoseconds)
{
    if (valid & now)
        return (struct timespec){0, UTIME_NOW};
    return (struct timespec){(time_t)seconds, valid & given ? nanoseconds : UTIME_OMIT};
}

static int set_times(Broker *broker, const Subject *subject, const struct fuse_setattr_in *in)
{
    const struct timespec times[] = {
        time_of(in->valid, FATTR_ATIME, FATTR_ATIME_NOW, in->atime, in->atimensec),
        time_of(in->valid, FATTR_MTIME, FATTR_MTIME_NOW, in->mtime, in->mtimensec),
    };
    return disk_of(&subject->spot)->set_times(broker, subject, times);
}

int handle_setattr(Broker *broker, const Request *request)
{
    const struct fuse_setattr_in *in = &request->in.setattr;
    /* Everything already belongs to the guest's user, and can belong to nobody else. */
    if (((in->valid & FATTR_UID) && in->uid != broker->uid) ||
        ((in->valid & FATTR_GID) && in->gid != broker->gid))
        return -EPERM;
    Subject subject;
    int r = find_subject(broker, request->node, &subject);
    if (r == 0 && (in->valid & FATTR_SIZE))
        r = permit_edit(broker, OP_TRUNCATE, &subject.spot, &subject.st)
                ?: disk_of(&subject.spot)->set_size(broker, &subject, in->size);
    if (r == 0 && (in->valid & FATTR_MODE))
        r = permit_mode(broker, &subject.spot, &subject.st, in->mode)
                ?: disk_of(&subject.spot)->set_mode(broker, &subject, in->mode & MODE_BITS);
    /* A change of size sets the times by itself. */
    if (r == 0 && (in->valid & (FATTR_ATIME | FATTR_MTIME)) && !(in->valid & FATTR_SIZE))
        r = permit_edit(broker, OP_TOUCH, &subject.spot, &subject.st)
                ?: set_times(broker, &subject, in);
    return r < 0 ? r : handle_getattr(broker, request);
}

static const Handle *writable_handle(const Broker *broker, uint64_t id)
{
    const Handle *handle = handles_get(&broker->nodes, id);
    return handle && handle->writable ? handle : NULL;
}

static int subject_of(const Broker *broker, const Handle *handle, Subject *subject)
{
    subject->node = handle->node;
    subject->fd = handle->fd;
    subject->staged = handle->staged;
    return node_locate(handle->node, &broker->shares, &subject->spot);
}

int handle_write(Broker *broker, const Request *request)
{
    const struct fuse_write_in *in = &request->in.write;
    const Handle *handle = writable_handle(broker, in->fh);
    if (!handle)
        return -EBADF;
    if (in->size != request->data.size || in->offset > INT64_MAX)
        return -EINVAL;
    Subject subject;
    int r = permit_growth(broker, handle, in->size) ?: subject_of(broker, handle, &subject);
    if (r != 0)
        return r;
    /* Only the host knows where the file ends now. Mapped pages keep their place regardless. */
    bool appends = (in->flags & O_APPEND) && !(in->write_flags & FUSE_WRITE_CACHE);
    r = disk_of(&subject.spot)->write(broker, &subject, request->data, in->offset, appends);
    if (r < 0)
        return r;
    struct fuse_write_out out = {.size = (uint32_t)r};
    return REPLY(request, out);
}

int handle_fallocate(Broker *broker, const Request *request)
{
    const struct fuse_fallocate_in *in = &request->in.fallocate;
    const Handle *handle = writable_handle(broker, in->fh);
    if (!handle)
        return -EBADF;
    if (in->mode & ~(uint32_t)(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
        return -EOPNOTSUPP;
    int r = in->mode & FALLOC_FL_PUNCH_HOLE ? 0 : permit_growth(broker, handle, in->length);
    Subject subject;
    if (r == 0)
        r = subject_of(broker, handle, &subject);
    if (r != 0)
        return r;
    return disk_of(&subject.spot)
        ->allocate(broker, &subject, (int)in->mode, in->offset, in->length);
}
