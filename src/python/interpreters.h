/* The installed Pythons, found without running any. None is ever downloaded. */
#pragma once
#include "base/error.h"
#include "base/strlist.h"

/*
 * Adds the real path of each CPython from 3.8 on that `wanted` (as for --python, or NULL) allows:
 * the user's python3 first, then the newest first. Finding none is a failure.
 */
int interpreters_find(const char *wanted, const char *cwd, StrList *paths, Error *err);
/* Such as "3.12", for one of those paths, into which it points. */
const char *interpreter_series(const char *path);
