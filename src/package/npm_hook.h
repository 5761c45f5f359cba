/*
 * The host's half of npm/hook.cjs, which is loaded into the jail's npm. npm then neither unpacks an
 * archive nor fetches from outside a registry. It asks, with a line of output:
 *
 *   fourwalls ["origin", ID, TEXT]                  for what origin_store_get() answers
 *   fourwalls ["unpack", ID, FOLDER, LABEL, FROM]   FROM is the checksum of an archive in the
 *                                                   store, or "" for the file HOOK_EXCHANGE/ID
 *
 * and waits for the file ID to appear in `answers`. A request that fails ends the run.
 */
#pragma once
#include "package/origin_store.h"

/* In npm's cache. */
#define HOOK_EXCHANGE "exchange"
#define HOOK_UNPACKED "unpacked"

typedef struct {
    /* Borrowed. */
    OriginStore *store;
    const char *cache;
    const char *root;      /* archives are unpacked only beneath this folder, */
    const char *jail_root; /* which npm knows by this name */
    /*
     * Optional: a lock's entries, by their folder in `root`. Only an archive with its entry's
     * checksum is then unpacked, and the entry gets the member HOOK_UNPACKED.
     */
    json_t *locked;

    char *answers; /* inside the store's folder */
    Buf line;
} NpmHook;

/* For a `hook` that has only its borrowed members. The caller frees it either way. */
int npm_hook_start(NpmHook *hook, Error *err);
/* Takes all of npm's output, and answers the requests in it. Blocks. */
int npm_hook_serve(NpmHook *hook, Span output, Error *err);
void npm_hook_free(NpmHook *hook);

/* Borrowed from a JSON array. */
typedef struct {
    int id;
    const char *origin; /* NULL for a request to unpack */
    const char *into;   /* relative, and normal */
    const char *label;
    const char *integrity;
} HookRequest;

/* Whether `words` is a request, for no folder outside `jail_root`. */
bool npm_hook_read(json_t *words, const char *jail_root, HookRequest *ret_request);
