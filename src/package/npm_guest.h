/* A guest for the steps of preparing that the host does not take: git, downloads and scripts. */
#pragma once
#include "package/npm_request.h"

/*
 * Runs `argv` with Node and npm at hand, in a machine that starts in `folder`, can write nothing
 * else, and reaches only what the rules in `allow` name. `name` is for its record. Returns its exit
 * status, or a negative errno.
 */
int npm_guest_run(const NpmRequest *request, const char *name, const char *folder,
                  const StrList *allow, char *const *argv, Error *err);
