/* One run of the host's npm in the package jail, beside a dialer that reaches only registries. */
#pragma once
#include "package/npm_config.h"
#include "package/origin_store.h"

/* Borrowed. The two folders are all that npm can write. */
typedef struct {
    const NpmRequest *request;
    const NpmConfig *config;
    OriginStore *store;
    const char *project;
    const char *cache;
    time_t newest; /* as in a Workshop */
} NpmJob;

/*
 * `arguments` ends in NULL. With `locked`, as in an NpmHook, archives go into the project; without,
 * only into the cache. Blocks and shows progress. Afterwards none of npm's processes is left.
 */
int npm_run(const NpmJob *job, char *const *arguments, json_t *locked, Error *err);
