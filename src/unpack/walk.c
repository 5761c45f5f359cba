#include "unpack/walk.h"

#include <errno.h>
#include <sys/stat.h>

#include "unpack/names.h"

typedef struct {
    const UnpackSite *maker; /* NULL to change nothing */
    unsigned top_depth;
    bool follows_links;
    bool allows_absolute;

    UnpackNode *at;
    unsigned missing; /* how far beneath `at` we are, in folders that do not exist */
    unsigned hops;
    unsigned steps;
} Walk;

static int walk_path(Walk *walk, Span path, Error *err);

static int go_up(Walk *walk, Error *err)
{
    if (walk->missing > 0)
        walk->missing--;
    else if (walk->at->depth > walk->top_depth)
        walk->at = walk->at->parent;
    else
        return error_set(err, -EPERM, "a link leads out of the archive's folder");
    return 0;
}

static int follow(Walk *walk, const UnpackNode *link, Error *err)
{
    if (!walk->follows_links)
        return error_set(err, -EPERM, "the path goes through the link %s", link->name.data);
    if (++walk->hops > UNPACK_MAX_HOPS)
        return error_set(err, -ELOOP, "links form a loop, or a chain of over %d", UNPACK_MAX_HOPS);
    if (link->target[0] == '/') {
        if (!walk->allows_absolute)
            return error_set(err, -EPERM, "a link leads out, to an absolute path");
        while (walk->at->depth > walk->top_depth)
            walk->at = walk->at->parent;
    }
    return walk_path(walk, span_of(link->target), err);
}

/* `file` is what has that name now, or NULL. */
static int make_folder(Walk *walk, Span name, UnpackNode *file, Error *err)
{
    const UnpackSite *site = walk->maker;
    if (file && (!site->is_layer || file->item == site->item))
        return error_set(err, -EPERM, "the path goes through the file %s", file->name.data);
    int r = file ? unpack_disk_remove(site->disk, file, err) : 0;
    if (r == 0)
        r = unpack_budget_add_entry(site->budget, err);
    if (r == 0)
        r = unpack_node_add(walk->at, name, S_IFDIR, &walk->at, err);
    if (r < 0)
        return r;
    walk->at->item = site->item;
    return unpack_disk_make_folder(site->disk, walk->at, err);
}

static int go_down(Walk *walk, Span name, Error *err)
{
    UnpackNode *child = walk->missing ? NULL : unpack_node_child(walk->at, name);
    if (child && S_ISLNK(child->type)) {
        if (walk->maker)
            child->followed_by = walk->maker->item;
        return follow(walk, child, err);
    }
    if (child && S_ISDIR(child->type))
        walk->at = child;
    else if (walk->maker)
        return make_folder(walk, name, child, err);
    else
        walk->missing++;
    return 0;
}

static int walk_path(Walk *walk, Span path, Error *err)
{
    int r = 0;
    for (Span name; r == 0 && unpack_name_next(&path, &name);) {
        if (++walk->steps > UNPACK_MAX_STEPS)
            return error_set(err, -EFBIG, "the way is over the limit of %d steps",
                             UNPACK_MAX_STEPS);
        if (span_equal(name, span_of("..")))
            r = go_up(walk, err);
        else if (!span_equal(name, span_of(".")))
            r = go_down(walk, name, err);
    }
    return r;
}

static Walk walk_from_top(const UnpackSite *site)
{
    return (Walk){
        .top_depth = site->top->depth,
        .follows_links = site->is_layer,
        .allows_absolute = site->is_layer,
        .at = site->top,
    };
}

static int refuse_loop(int r, Error *err)
{
    if (r == -ELOOP)
        r = err->code = -EPERM;
    return r;
}

int unpack_walk_make(const UnpackSite *site, Span path, UnpackNode **ret_folder, Error *err)
{
    Walk walk = walk_from_top(site);
    walk.maker = site;
    int r = walk_path(&walk, path, err);
    if (r < 0)
        return refuse_loop(r, err);
    /* These hold something of this item now, so its whiteouts must leave them. */
    for (UnpackNode *folder = walk.at; folder; folder = folder->parent)
        folder->item = site->item;
    *ret_folder = walk.at;
    return 0;
}

int unpack_walk_find(const UnpackSite *site, const char *path, UnpackNode **ret_node, Error *err)
{
    const char *name;
    Walk walk = walk_from_top(site);
    int r = walk_path(&walk, unpack_name_split(path, &name), err);
    if (r < 0)
        return refuse_loop(r, err);
    *ret_node = walk.missing ? NULL : unpack_node_child(walk.at, span_of(name));
    return 0;
}

int unpack_walk_check_link(const UnpackNode *link, bool is_layer, Error *err)
{
    Walk walk = {
        .top_depth = link->top_depth,
        .follows_links = true,
        .allows_absolute = is_layer,
        .at = link->parent,
    };
    int r = follow(&walk, link, err);
    /* Images do hold links to themselves. The kernel gives up on them at the same count. */
    return r == -ELOOP && is_layer ? 0 : refuse_loop(r, err);
}
