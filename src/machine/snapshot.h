/*
 * Saved machines in the cache: one sparse file each, named by its key. The guest's memory comes
 * first, so that a VMM can map the file through a read-only descriptor.
 *
 * Nothing here is needed for a session to run, so a file that is missing, damaged or of another
 * version is simply not found.
 */
#pragma once
#include <stdint.h>

#include "base/error.h"

/* What is saved beside the memory. Only those who wrote a part parse it. */
typedef enum {
    PART_DEVICES,    /* the VMM's */
    PART_FILES,      /* the file broker's */
    PART_TRANSCRIPT, /* the gate's */
    PART_STDERR,     /* what the server has written there so far */
    PART_COUNT,
} SnapshotPart;

enum {
    SNAPSHOT_MAX_PART_BYTES = 32 * 1024 * 1024
};

typedef struct {
    int fd; /* read-only */
    uint64_t memory_bytes;
    Buf parts[PART_COUNT];
} Snapshot;

/* Each takes the path of a key in the cache, without an ending. */

/* Returns NULL if there is none, having removed any that is damaged. */
Snapshot *snapshot_open(const char *path, uint64_t memory_bytes);
/* Takes NULL. */
void snapshot_free(Snapshot *snapshot);
/* Fills an empty file with the saved memory. Returns 0 or a negative errno. */
int snapshot_copy_memory(const Snapshot *snapshot, int to_fd);
/* Makes the snapshot appear whole and durable, or not at all. */
int snapshot_write(const char *path, int memory_fd, uint64_t memory_bytes,
                   const Buf parts[PART_COUNT], Error *err);
/* Removes this snapshot, but not a newer one that has taken its place. */
void snapshot_drop(const Snapshot *snapshot, const char *path);

/* Returns a descriptor that marks us as making it, or -EWOULDBLOCK if another session is. */
int snapshot_lock(const char *path);
/* Notes that the server cannot be saved, which spares the attempt for an hour. */
void snapshot_decline(const char *path);
bool snapshot_is_declined(const char *path);
