/*
 * Keeping the cache within its limit. All of this is safe beside running and starting sessions,
 * and follows no link inside the cache.
 */
#pragma once
#include <stdint.h>
#include <time.h>

#include "base/error.h"

/* Inside PLACE_CACHE. */
#define CACHE_SNAPSHOTS "snapshots"
#define CACHE_PACKAGES "packages"
/* In a package's folder, beside its entries. */
#define CACHE_WORK "work"

/*
 * For whoever has just added to the cache. It spares what was used in the last minute, and speaks
 * only if the settings file is wrong.
 */
void cache_keep_within_limit(void);

/* In the order in which they are given up. */
typedef enum {
    CACHE_MARKER, /* an empty file about a snapshot */
    CACHE_SNAPSHOT,
    CACHE_DOWNLOAD, /* what an unfinished preparation left */
    CACHE_TREE,     /* last, since a start without it needs the registry */
} CacheKind;

typedef struct {
    CacheKind kind;
    char *path; /* inside the cache */
    uint64_t bytes;
    time_t used;
    bool removed;
    bool busy; /* it would have gone, but a session holds it */
} CacheItem;

typedef struct {
    char *folder;
    CacheItem *items; /* by kind, then the longest unused first */
    size_t count;
    uint64_t bytes; /* allocated to the items that are not removed */
} Cache;

/* Fills a zeroed `cache`, which the caller frees either way. A missing folder is an empty one. */
int cache_survey(Cache *cache, Error *err);
/*
 * Removes markers and downloads that are a day old, and then whatever it takes to get down to
 * `max_bytes`, except what was used in the last `spare_s`. It goes on past a failure.
 */
int cache_trim(Cache *cache, uint64_t max_bytes, time_t spare_s, Error *err);
void cache_free(Cache *cache);
