/* The limits of unpacking, and the count of what has been used. Past one, calls give -EFBIG. */
#pragma once
#include <stdint.h>

#include "base/error.h"

#define UNPACK_MAX_BYTES (64ULL << 30)
#define UNPACK_MAX_MEMORY_BYTES (2ULL << 30)

enum {
    UNPACK_MAX_ENTRIES = 4 * 1000 * 1000,
    /* Archives may grow by this much, and beyond that by the ratio to what has been read. */
    UNPACK_FREE_BYTES = 256 * 1024 * 1024,
    UNPACK_MAX_RATIO = 100,
    /* What an entry counts for besides its content: a block of the disk. */
    UNPACK_ENTRY_BYTES = 4096,
    UNPACK_MAX_DEPTH = 200,
    UNPACK_MAX_NAME_BYTES = 255,
    UNPACK_MAX_PATH_BYTES = 4095,
    /* For one path: the links on its way, and the names in it and in them. */
    UNPACK_MAX_HOPS = 40,
    UNPACK_MAX_STEPS = 1024,
};

typedef struct {
    uint64_t read_bytes;
    uint64_t made_bytes;
} UnpackGrowth;

/* Starts as {0}. The ratio holds for each archive and for all, so that many small bombs are one. */
typedef struct {
    UnpackGrowth earlier;
    UnpackGrowth current;
    uint64_t archive_bytes;
    uint64_t entries;
    void (*on_growth)(uint64_t made_bytes); /* optional */
} UnpackBudget;

void unpack_budget_next_archive(UnpackBudget *budget, uint64_t archive_bytes);
int unpack_budget_add_entry(UnpackBudget *budget, Error *err);
int unpack_budget_add_bytes(UnpackBudget *budget, uint64_t bytes, Error *err);
/* Refuses a file that is sure to pass a limit, before any of it is made. */
int unpack_budget_foresee(const UnpackBudget *budget, uint64_t bytes, Error *err);
/* Counts at least `bytes` for this archive. Headers and padding make no file, but take time. */
int unpack_budget_reach(UnpackBudget *budget, uint64_t bytes, Error *err);
