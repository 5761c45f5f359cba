/*
 * Git takes any folder that holds HEAD, objects and refs for a repository, whatever its name: bare
 * ones, and those of submodules.
 */
#pragma once
#include "files/shares.h"

/*
 * If `spot` is in the hooks or is the config of such a folder, returns the caller's own folded
 * path with that folder spelled ".git". Else NULL.
 */
char *repository_spelling(const Shares *shares, const Spot *spot, const char *folded);
/* Whether `spot` has one of the three names, and the other two are beside it. */
bool repository_depends_on(const Shares *shares, const Spot *spot);
