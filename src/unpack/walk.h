/* Paths and links, resolved in the tree as the kernel would with RESOLVE_IN_ROOT, but stricter. */
#pragma once
#include "unpack/budget.h"
#include "unpack/disk.h"

/* Where one item goes. */
typedef struct {
    UnpackDisk *disk;
    UnpackBudget *budget;
    UnpackNode *top; /* nothing may lead above it */
    uint32_t item;
    bool is_layer; /* a path may go through links, and an absolute one starts at the top */
} UnpackSite;

/* Finds the folder at `path`, and makes what is missing on the way. */
int unpack_walk_make(const UnpackSite *site, Span path, UnpackNode **ret_folder, Error *err);
/* Finds what the clean `path` names, or NULL. A link at its end is not followed. */
int unpack_walk_find(const UnpackSite *site, const char *path, UnpackNode **ret_node, Error *err);
/* Refuses a link that leads out as the tree now stands, or would if missing folders were made. */
int unpack_walk_check_link(const UnpackNode *link, bool is_layer, Error *err);
