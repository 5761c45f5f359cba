/* The entries of a tar or zip archive in memory, read by libarchive and counted in a budget. */
#pragma once
#include <sys/types.h>
#include <time.h>

#include "unpack/budget.h"

typedef struct UnpackSource UnpackSource;

/* The strings last until the next entry. */
typedef struct {
    const char *name;
    mode_t mode;           /* with the type */
    const char *target;    /* of a symbolic link */
    const char *hard_link; /* the earlier entry that this is another name of, or NULL */
    uint64_t size;
    struct timespec time;
} UnpackEntry;

/* Loads what must be read from the system. For before the jail. */
void unpack_source_preload(void);

int unpack_source_new(Span bytes, UnpackBudget *budget, UnpackSource **ret_source, Error *err);
/* Fits AUTO(). */
void unpack_source_free(UnpackSource **source);
/* Returns 1, or 0 after the last. What was not read of the entry before is read and dropped. */
int unpack_source_next(UnpackSource *source, UnpackEntry *ret_entry, Error *err);
/* Returns 1 and a piece of the content, or 0 after the last. Pieces ascend, within the size. */
int unpack_source_read(UnpackSource *source, Span *ret_bytes, uint64_t *ret_offset, Error *err);
