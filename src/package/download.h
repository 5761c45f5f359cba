/* The two things that we ask of npm. Each starts from an empty project folder. */
#pragma once
#include "package/json.h"
#include "package/npm_run.h"

/* Chooses today's versions, and returns the caller's own packages for a lock. */
int download_resolve(const NpmJob *job, json_t **ret_packages, Error *err);
/*
 * Unpacks exactly a lock's `packages` into the project folder. No script runs. With
 * `trust_cache`, npm asks the registry for nothing that it has downloaded before.
 */
int download_install(const NpmJob *job, json_t *packages, bool trust_cache, Error *err);
