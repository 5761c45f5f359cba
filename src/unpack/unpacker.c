#include "unpack/unpacker.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "unpack/digest.h"
#include "unpack/names.h"
#include "unpack/place.h"

struct Unpacker {
    UnpackMode mode;
    UnpackNode *root;
    UnpackDisk disk;
    UnpackBudget budget;
    uint32_t item_count;
    uint32_t culprit;
};

/* A caller's own link, such as that of a virtual environment to its Python, is not ours to judge.
 */
static int exempt_if_outward(void *context, UnpackNode *node, Error *err)
{
    const Unpacker *unpacker = context;
    if (S_ISLNK(node->type))
        node->is_exempt = unpack_walk_check_link(node, unpacker->mode == UNPACK_LAYER, err) < 0;
    return 0;
}

int unpacker_new(UnpackMode mode, int root_fd, void (*on_growth)(uint64_t made_bytes),
                 Unpacker **ret_unpacker, Error *err)
{
    AUTO(unpacker_free) Unpacker *unpacker = NEW(Unpacker);
    unpacker->mode = mode;
    unpacker->root = unpack_node_new_root();
    unpacker->disk.root_fd = root_fd;
    unpacker->budget.on_growth = on_growth;
    int r = unpack_disk_list(&unpacker->disk, unpacker->root, err);
    if (r == 0)
        r = unpack_node_visit(unpacker->root, exempt_if_outward, unpacker, err);
    if (r == 0)
        *ret_unpacker = MOVE_PTR(unpacker);
    return r;
}

void unpacker_free(Unpacker **unpacker)
{
    if (*unpacker) {
        unpack_disk_close(&(*unpacker)->disk);
        unpack_node_free((*unpacker)->root);
    }
    free(MOVE_PTR(*unpacker));
}

static int check_link(void *context, UnpackNode *node, Error *err)
{
    Unpacker *unpacker = context;
    if (!S_ISLNK(node->type) || node->is_exempt)
        return 0;
    int r = unpack_walk_check_link(node, unpacker->mode == UNPACK_LAYER, err);
    if (r == 0)
        return 0;
    unpacker->culprit = node->item ?: unpacker->item_count;
    AUTO_FREE char *path = unpack_node_path(node);
    return error_wrap(err, r, "entry \"%.200s\", after later entries", path);
}

static int find_site(Unpacker *unpacker, const char *into, UnpackSite *ret_site, Error *err)
{
    UnpackSite site = {&unpacker->disk, &unpacker->budget, unpacker->root, unpacker->item_count};
    AUTO_BUF Buf path = {0};
    UnpackNode *top;
    int r = unpack_name_clean(into, 0, &path, err);
    if (r == 0)
        r = unpack_walk_make(&site, buf_span(&path), &top, err);
    if (r != 0)
        return error_wrap(err, r, "its folder \"%.200s\"", into);
    site.top = top;
    site.is_layer = unpacker->mode == UNPACK_LAYER;
    *ret_site = site;
    return 0;
}

static int place_all(const UnpackSite *site, UnpackSource *source, unsigned strip, Error *err)
{
    UnpackEntry entry;
    int r;
    while ((r = unpack_source_next(source, &entry, err)) > 0) {
        r = unpack_place(site, source, &entry, strip, err);
        if (r < 0)
            return error_wrap(err, r, "entry \"%.200s\"", entry.name);
    }
    return r;
}

int unpacker_add(Unpacker *unpacker, const UnpackItem *item, Span bytes, Error *err)
{
    unpacker->culprit = ++unpacker->item_count;
    unpack_budget_next_archive(&unpacker->budget, bytes.size);
    AUTO(unpack_source_free) UnpackSource *source = NULL;
    UnpackSite site;
    int r = item->digest ? unpack_digest_check(item->digest, bytes, err) : 0;
    if (r == 0)
        r = unpack_source_new(bytes, &unpacker->budget, &source, err);
    if (r == 0)
        r = find_site(unpacker, item->into ?: "", &site, err);
    if (r == 0)
        r = place_all(&site, source, item->strip, err);
    if (r < 0 || unpacker->mode != UNPACK_CHECK)
        return r;

    r = unpack_node_visit(unpacker->root, check_link, unpacker, err);
    unpack_node_free(MOVE_VALUE(unpacker->root, unpack_node_new_root()));
    return r;
}

static int settle(void *context, UnpackNode *node, Error *err)
{
    return unpack_disk_settle(context, node, err);
}

int unpacker_finish(Unpacker *unpacker, Error *err)
{
    unpacker->culprit = 0;
    int r = unpack_node_visit(unpacker->root, check_link, unpacker, err);
    return r < 0 ? r : unpack_node_visit(unpacker->root, settle, &unpacker->disk, err);
}

uint32_t unpacker_culprit(const Unpacker *unpacker)
{
    return unpacker->culprit;
}
