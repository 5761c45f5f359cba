/* One run of the host's npm in the package jail, beside a dialer that reaches only registries. */
#pragma once
#include "package/npm_config.h"
#include "package/spec.h"

/* Borrowed. The two folders are all that npm can write. */
typedef struct {
    const NpmTools *tools;
    const NpmConfig *config;
    const Spec *spec;
    const char *project;
    const char *cache;
} NpmJob;

/* `arguments` ends in NULL. Blocks and shows progress. Afterwards none of its processes is left. */
int npm_run(const NpmJob *job, char *const *arguments, Error *err);
