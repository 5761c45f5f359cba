/* Install scripts, which run only in a guest of their own. */
#pragma once
#include "package/npm_tools.h"
#include "package/stages.h"

/* Adds the name of each package in `tree` that has such a script, or a binding.gyp. */
int install_scripts_find(const char *tree, json_t *packages, StrList *names, Error *err);
/* Runs them in a machine that can write `tree` and nothing else. */
int install_scripts_run(const Policy *policy, const LaunchOptions *options, const NpmTools *tools,
                        const char *tree, const StrList *names, Error *err);
