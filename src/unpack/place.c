#include "unpack/place.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "unpack/names.h"

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"

static mode_t safe_mode(const UnpackSite *site, mode_t mode)
{
    if (!site->is_layer)
        return S_ISDIR(mode) || (mode & 0111) ? 0755 : 0644;
    return S_ISDIR(mode) ? (mode & 01777) | 0700 : (mode & 0777) | 0400;
}

/* In another order that entry would have gone elsewhere, and a layer must have one meaning. */
static int refuse_if_followed(void *context, UnpackNode *node, Error *err)
{
    const UnpackSite *site = context;
    if (node->followed_by != site->item || node->item == site->item)
        return 0;
    return error_set(err, -EPERM, "it removes the link %s, which an earlier entry went through",
                     node->name.data);
}

static int remove_node(const UnpackSite *site, UnpackNode *node, Error *err)
{
    int r = unpack_node_visit(node, refuse_if_followed, (void *)site, err);
    return r < 0 ? r : unpack_disk_remove(site->disk, node, err);
}

static int add_node(const UnpackSite *site, UnpackNode *folder, Span name, mode_t type,
                    UnpackNode **ret_node, Error *err)
{
    UnpackNode *old = unpack_node_child(folder, name);
    if (old && S_ISDIR(old->type) && S_ISDIR(type)) {
        *ret_node = old;
        return 0;
    }
    int r = old ? remove_node(site, old, err) : 0;
    if (r == 0)
        r = unpack_node_add(folder, name, type, ret_node, err);
    return r == 0 && S_ISDIR(type) ? unpack_disk_make_folder(site->disk, *ret_node, err) : r;
}

static int make_node(const UnpackSite *site, const char *path, mode_t type, UnpackNode **ret_node,
                     Error *err)
{
    const char *name;
    UnpackNode *folder;
    int r = unpack_walk_make(site, unpack_name_split(path, &name), &folder, err);
    if (r == 0)
        r = add_node(site, folder, span_of(name), type, ret_node, err);
    if (r == 0)
        (*ret_node)->item = site->item;
    return r;
}

static int place_folder(const UnpackSite *site, const char *path, const UnpackEntry *entry,
                        Error *err)
{
    UnpackNode *node;
    int r = make_node(site, path, S_IFDIR, &node, err);
    if (r != 0)
        return r;
    node->mode = safe_mode(site, entry->mode);
    node->time = entry->time;
    node->is_pending = true;
    return 0;
}

static int place_file(const UnpackSite *site, const char *path, const UnpackEntry *entry,
                      UnpackSource *source, Error *err)
{
    UnpackNode *node;
    int r = make_node(site, path, S_IFREG, &node, err);
    if (r != 0)
        return r;
    node->mode = safe_mode(site, entry->mode);
    node->time = entry->time;
    AUTO_CLOSE int fd = -1;
    r = unpack_disk_make_file(site->disk, node, &fd, err);
    Span bytes;
    uint64_t offset;
    while (r == 0 && (r = unpack_source_read(source, &bytes, &offset, err)) > 0)
        r = unpack_disk_write(fd, bytes, offset, err);
    return r < 0 ? r : unpack_disk_end_file(fd, node, entry->size, err);
}

static int place_link(const UnpackSite *site, const char *path, const char *target,
                      struct timespec time, Error *err)
{
    if (target[0] == '\0')
        return error_set(err, -EBADMSG, "the link has no target");
    if (strlen(target) > UNPACK_MAX_PATH_BYTES)
        return error_set(err, -EFBIG, "the link's target is over the limit of %d bytes",
                         UNPACK_MAX_PATH_BYTES);
    /* First, since it may belong to a node that is replaced. */
    AUTO_FREE char *copy = xstrdup(target);
    UnpackNode *node;
    int r = make_node(site, path, S_IFLNK, &node, err);
    if (r != 0)
        return r;
    node->target = MOVE_PTR(copy);
    node->time = time;
    node->top_depth = site->top->depth;
    node->is_pending = true;
    return unpack_walk_check_link(node, site->is_layer, err);
}

static int find_original(const UnpackSite *site, const char *name, unsigned strip,
                         UnpackNode **ret_node, Error *err)
{
    AUTO_BUF Buf path = {0};
    int r = unpack_name_clean(name, strip, &path, err);
    if (r == 0)
        r = unpack_walk_find(site, buf_span(&path).data, ret_node, err);
    if (r == 0 && (!*ret_node || S_ISDIR((*ret_node)->type)))
        r = error_set(err, -EPERM, "no earlier file has that name");
    return r < 0 ? error_wrap(err, r, "hard link to \"%.200s\"", name) : r;
}

static int place_hard_link(const UnpackSite *site, const char *path, const UnpackEntry *entry,
                           unsigned strip, Error *err)
{
    if (entry->size > 0)
        return error_set(err, -EPERM, "it is a hard link with content of its own");
    UnpackNode *original;
    UnpackNode *node;
    int r = find_original(site, entry->hard_link, strip, &original, err);
    if (r == 0)
        r = unpack_walk_find(site, path, &node, err);
    /* GNU tar writes a file that it was given twice as a link to itself. */
    if (r != 0 || node == original)
        return r;
    /* The same target means something else in another folder, so it is judged anew. */
    if (S_ISLNK(original->type))
        return place_link(site, path, original->target, entry->time, err);

    r = make_node(site, path, S_IFREG, &node, err);
    /* Making room may have removed the original. */
    if (r == 0)
        r = find_original(site, entry->hard_link, strip, &original, err);
    return r < 0 ? r : unpack_disk_hard_link(site->disk, original, node, err);
}

/* Removes what lower layers have put at `node` and beneath it, and leaves this layer's own. */
static int remove_lower(const UnpackSite *site, UnpackNode *node, Error *err)
{
    if (node->item != site->item)
        return remove_node(site, node, err);
    if (MOVE_VALUE(node->cleared_by, site->item) == site->item)
        return 0;
    int r = 0;
    for (UnpackNode *child = node->first_child, *next; r == 0 && child; child = next) {
        next = child->next;
        r = remove_lower(site, child, err);
    }
    return r;
}

/* It declares a folder, so a link of that name is replaced and its target is not emptied. */
static int make_opaque(const UnpackSite *site, Span folder_path, Error *err)
{
    AUTO_FREE char *path = xstrndup(folder_path.data, folder_path.size);
    UnpackNode *folder = site->top;
    int r = path[0] ? make_node(site, path, S_IFDIR, &folder, err) : 0;
    return r < 0 ? r : remove_lower(site, folder, err);
}

static int white_out(const UnpackSite *site, Span folder_path, const char *name, Error *err)
{
    if (name[0] == '\0' || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return error_set(err, -EPERM, "the whiteout names nothing in its folder");
    UnpackNode *folder;
    int r = unpack_walk_make(site, folder_path, &folder, err);
    UnpackNode *node = r < 0 ? NULL : unpack_node_child(folder, span_of(name));
    return node ? remove_lower(site, node, err) : r;
}

/* Whether this layer has put a file or link where `path` needs a folder. */
static bool is_replaced(const UnpackSite *site, Span path)
{
    const UnpackNode *node = site->top;
    for (Span name; node && S_ISDIR(node->type) && unpack_name_next(&path, &name);)
        node = unpack_node_child(node, name);
    return node && !S_ISDIR(node->type) && node->item == site->item;
}

/* Returns 1 for an entry that a layer gives a meaning of its own, once it is dealt with. */
static int place_layer_mark(const UnpackSite *site, const char *path, Error *err)
{
    const char *name;
    Span folder = unpack_name_split(path, &name);
    if (text_starts_with(path, "dev/"))
        return 1;
    if (!text_starts_with(name, WHITEOUT))
        return 0;
    /* What the lower folder held is gone already, and a new link's target is not meant. */
    if (is_replaced(site, folder))
        return 1;
    if (strcmp(name, OPAQUE) == 0)
        return make_opaque(site, folder, err) ?: 1;
    return white_out(site, folder, name + strlen(WHITEOUT), err) ?: 1;
}

int unpack_place(const UnpackSite *site, UnpackSource *source, const UnpackEntry *entry,
                 unsigned strip, Error *err)
{
    /* Some builders call a layer's own root "/". */
    if (site->is_layer && S_ISDIR(entry->mode) && strcmp(entry->name, "/") == 0)
        return 0;
    AUTO_BUF Buf clean = {0};
    int r = unpack_name_clean(entry->name, strip, &clean, err);
    const char *path = buf_span(&clean).data;
    if (r == 0 && site->is_layer)
        r = place_layer_mark(site, path, err);
    if (r != 0)
        return r < 0 ? r : 0;

    bool is_folder = S_ISDIR(entry->mode) && !entry->hard_link;
    if (!entry->hard_link && !is_folder && !S_ISREG(entry->mode) && !S_ISLNK(entry->mode))
        return error_set(err, -EPERM, "it is a device, a pipe or a socket");
    /* The top is the caller's, and keeps its mode. */
    if (path[0] == '\0' && (is_folder || (strip > 0 && S_ISREG(entry->mode))))
        return 0;
    if (path[0] == '\0')
        return error_set(err, -EPERM, "it would replace the archive's own folder");

    if (entry->hard_link)
        return place_hard_link(site, path, entry, strip, err);
    if (S_ISLNK(entry->mode))
        return place_link(site, path, entry->target, entry->time, err);
    return is_folder ? place_folder(site, path, entry, err)
                     : place_file(site, path, entry, source, err);
}
