/*
 * The archives of packages that no registry has. Git and downloads run in a guest, one for each
 * archive, in which no package's code runs. The host only copies and hashes what it leaves.
 */
#pragma once
#include "package/npm_request.h"

enum {
    ORIGIN_STORE_MAX_ARCHIVES = 100
};

typedef struct {
    const NpmRequest *request;
    char *folder;  /* of archives, each named by its checksum; no jail or guest can write it */
    char *scratch; /* a guest's */
    json_t *known; /* what origin_store_get() has answered */
    size_t count;
} OriginStore;

/* Fills a zeroed `store`, which the caller frees either way. It keeps its files in `downloads`. */
int origin_store_open(const NpmRequest *request, const char *downloads, OriginStore *store,
                      Error *err);
void origin_store_free(OriginStore *store);

/*
 * Fetches what the untrusted `text` names today, if the user has consented to its host or file. The
 * result is the store's own object with "integrity" and "origin", in which git's ref is a commit.
 */
int origin_store_get(OriginStore *store, const char *text, const json_t **ret_pin, Error *err);
/* Gets the archive of each checked entry that has an "origin", and refuses one that has changed. */
int origin_store_fill(OriginStore *store, json_t *packages, Error *err);
/* The caller's own path of the archive with this checksum, or NULL if there is none. */
char *origin_store_find(const OriginStore *store, const char *integrity);
