/*
 * Finished trees in the cache. An entry is a folder that holds the tree and a seal. It appears by
 * one rename and its tree never changes. Whoever uses it holds a shared flock on the folder,
 * whose time of change is its last use. `bin` is a plain file that the tree must hold, or NULL.
 */
#pragma once
#include "base/error.h"

#define ENTRY_TREE "tree"

/* Hashes the tree in the folder `draft`, seals it, and renames it to `entry`, which must be free.
 */
int entry_commit(const char *draft, const char *entry, const char *bin, Error *err);
/*
 * Returns the caller's own descriptor, which holds the flock; -ENOENT if there is no such entry;
 * or another negative errno if it is damaged. This notices a file that came or went and a changed
 * `bin`. With `thorough` it reads every file, and so notices any change.
 */
int entry_open(const char *entry, const char *bin, bool thorough);
/* Makes the entry count as damaged. */
void entry_unseal(int entry_fd);
