/* Install scripts, which run only in a guest of their own. */
#pragma once
#include "package/npm_request.h"

/*
 * Runs the install scripts and binding.gyp builds of the packages in `tree`, and then the prepare
 * scripts of those from git, in machines that can write `tree` and nothing else.
 */
int install_scripts_run(const NpmRequest *request, const char *tree, json_t *packages,
                        Scripts *ret_scripts, Error *err);
