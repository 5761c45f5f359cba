/* The Node and npm that the user's npx would use. */
#pragma once
#include "base/error.h"

#define NPM_SCRIPT "bin/npm-cli.js"

/* All but `node` are without links. */
typedef struct {
    char *node; /* as locate_program() found it */
    char *real_node;
    char *prefix;     /* two levels above `real_node` */
    char *npm_folder; /* holds NPM_SCRIPT */
} NpmTools;

/* Fills a zeroed `tools`, which the caller frees either way. */
int npm_tools_find(const char *npx, const char *cwd, NpmTools *tools, Error *err);
void npm_tools_free(NpmTools *tools);
