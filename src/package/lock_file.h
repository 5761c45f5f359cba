/* A server's lock as a file, in which the tree and the pins each have members of their own. */
#pragma once
#include "package/json.h"

/* The caller's own name of the lock for a server and, unless it is NULL, one way to start it. */
char *lock_file_name(const char *server, const char *variant);
/* Makes the folder of locks if it is missing. */
int lock_file_path(const char *name, char **ret_path, Error *err);
/* Replaces the name of a server's own lock with one that stands for `file`. */
int lock_file_share(const char *server, const char *file, char **name, Error *err);
/* The name of the last written of the server's other locks that may have pins, or NULL. */
char *lock_file_latest_pinned(const char *server, const char *except);

/* Returns a descriptor. While it is open, nobody else writes any lock. Readers need none. */
int lock_file_take_turn(Error *err);
/* Checks only the version. Where there is no file, the caller gets a lock with nothing else. */
int lock_file_read(const char *path, json_t **ret_lock, Error *err);
/* Puts `members` in the place of those with their names, and keeps all others. It needs the turn.
 */
int lock_file_merge(const char *path, json_t *members, Error *err);
/* Adds the path and the fix to an error about a lock's content, and returns its code. */
int lock_file_blame(const char *path, Error *err);
