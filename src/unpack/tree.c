#include "unpack/tree.h"

#include <errno.h>
#include <search.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "unpack/budget.h"

/* A key is a node's first field, its name. */
static int compare_names(const void *a, const void *b)
{
    const Span *first = a;
    const Span *second = b;
    if (first->size != second->size)
        return first->size < second->size ? -1 : 1;
    return memcmp(first->data, second->data, first->size);
}

static UnpackNode *node_new(Span name, mode_t type)
{
    UnpackNode *node = xcalloc(1, sizeof(UnpackNode) + name.size + 1);
    node->name = (Span){memcpy(node + 1, name.data, name.size), name.size};
    node->type = type;
    return node;
}

UnpackNode *unpack_node_new_root(void)
{
    return node_new(span_of("."), S_IFDIR);
}

int unpack_node_add(UnpackNode *folder, Span name, mode_t type, UnpackNode **ret_node, Error *err)
{
    size_t path_bytes = folder->path_bytes + (folder->parent ? 1 : 0) + name.size;
    if (folder->depth >= UNPACK_MAX_DEPTH)
        return error_set(err, -EFBIG, "the path is over the limit of %d names", UNPACK_MAX_DEPTH);
    if (path_bytes > UNPACK_MAX_PATH_BYTES)
        return error_set(err, -EFBIG, "the path is over the limit of %d bytes",
                         UNPACK_MAX_PATH_BYTES);
    UnpackNode *node = node_new(name, type);
    if (!tsearch(node, &folder->index, compare_names)) {
        free(node);
        return error_set(err, -ENOMEM, "out of memory");
    }
    node->parent = folder;
    node->depth = folder->depth + 1;
    node->path_bytes = path_bytes;
    node->next = folder->first_child;
    if (node->next)
        node->next->previous = node;
    folder->first_child = node;
    *ret_node = node;
    return 0;
}

UnpackNode *unpack_node_child(const UnpackNode *folder, Span name)
{
    UnpackNode **found = tfind(&name, &folder->index, compare_names);
    return found ? *found : NULL;
}

static void release(void *pointer)
{
    UnpackNode *node = pointer;
    tdestroy(node->index, release);
    free(node->target);
    free(node);
}

void unpack_node_free(UnpackNode *node)
{
    if (!node)
        return;
    if (node->parent) {
        tdelete(node, &node->parent->index, compare_names);
        *(node->previous ? &node->previous->next : &node->parent->first_child) = node->next;
        if (node->next)
            node->next->previous = node->previous;
    }
    release(node);
}

char *unpack_node_path(const UnpackNode *node)
{
    if (!node->parent)
        return xstrdup(".");
    char *path = xcalloc(node->path_bytes + 1, 1);
    memset(path, '/', node->path_bytes);
    for (; node->parent; node = node->parent)
        memcpy(path + node->path_bytes - node->name.size, node->name.data, node->name.size);
    return path;
}

int unpack_node_visit(UnpackNode *node, UnpackVisitor *visit, void *context, Error *err)
{
    for (UnpackNode *child = node->first_child; child; child = child->next) {
        int r = unpack_node_visit(child, visit, context, err);
        if (r < 0)
            return r;
    }
    return visit(context, node, err);
}
