/*
 * Makes the disk follow the tree. Each call works on one name in a folder that openat2 has opened
 * beneath the root through no link. No file is written that existed before, so none is written
 * through a hard link either. Without a root, every call does nothing and succeeds.
 */
#pragma once
#include "unpack/tree.h"

typedef struct {
    int root_fd; /* borrowed, or -1 */
    /* The folder used last. */
    const UnpackNode *held;
    int held_fd;
} UnpackDisk;

void unpack_disk_close(UnpackDisk *disk);
/* Adds what the disk holds beneath `folder` to the tree. */
int unpack_disk_list(UnpackDisk *disk, UnpackNode *folder, Error *err);

int unpack_disk_make_folder(UnpackDisk *disk, const UnpackNode *node, Error *err);
/* Leaves `*ret_fd` as it is if there is no root. */
int unpack_disk_make_file(UnpackDisk *disk, const UnpackNode *node, int *ret_fd, Error *err);
/* Zeros become a hole. Takes a negative `fd`, as does the next. */
int unpack_disk_write(int fd, Span bytes, uint64_t offset, Error *err);
int unpack_disk_end_file(int fd, const UnpackNode *node, uint64_t size, Error *err);
int unpack_disk_hard_link(UnpackDisk *disk, const UnpackNode *file, const UnpackNode *node,
                          Error *err);
/* Writes what is pending of a link or folder. */
int unpack_disk_settle(UnpackDisk *disk, const UnpackNode *node, Error *err);
/* Removes it with all beneath it, and frees the node. */
int unpack_disk_remove(UnpackDisk *disk, UnpackNode *node, Error *err);
