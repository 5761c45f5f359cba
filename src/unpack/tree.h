/*
 * What the folder holds, in memory. Every decision is made here and the disk only follows, so a
 * check that writes nothing decides alike, and the kernel is never asked to follow a link.
 */
#pragma once
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include "base/error.h"

typedef struct UnpackNode UnpackNode;

struct UnpackNode {
    Span name;   /* ends in a NUL */
    mode_t type; /* S_IFDIR, S_IFLNK, or S_IFREG for all else */
    char *target;

    UnpackNode *parent;
    UnpackNode *first_child;
    UnpackNode *previous;
    UnpackNode *next;
    void *index; /* of the children, for tsearch() */
    uint16_t depth;
    uint16_t path_bytes;

    /* Items count from 1, and 0 is what the folder held before. */
    uint32_t item;        /* the last that made it, or named something in it */
    uint32_t cleared_by;  /* a folder: the last whose whiteout left only its own entries */
    uint32_t followed_by; /* a link: the last that reached an entry through it */

    uint16_t top_depth; /* a link: of the folder that it must stay in */
    bool is_exempt;     /* a link that led out before we came */

    /* A link, and a folder's mode and time, reach the disk last. */
    bool is_pending;
    mode_t mode;
    struct timespec time;
};

UnpackNode *unpack_node_new_root(void);
/* `folder` must have no child of that name. Fails past the limits of depth and length. */
int unpack_node_add(UnpackNode *folder, Span name, mode_t type, UnpackNode **ret_node, Error *err);
UnpackNode *unpack_node_child(const UnpackNode *folder, Span name);
/* Takes it out of its folder, with all beneath it. Takes NULL. */
void unpack_node_free(UnpackNode *node);
/* The caller's own path from the root, which is ".". */
char *unpack_node_path(const UnpackNode *node);

typedef int UnpackVisitor(void *context, UnpackNode *node, Error *err);
/* Visits all beneath `node` and then itself, until one fails. */
int unpack_node_visit(UnpackNode *node, UnpackVisitor *visit, void *context, Error *err);
