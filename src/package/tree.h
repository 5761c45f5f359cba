/* Looking at an installed tree, which npm or a guest wrote and nobody writes any more. */
#pragma once
#include "base/error.h"
#include "base/sha256.h"
#include "base/strlist.h"

/*
 * Hashes every name, content, link and executable bit beneath `tree_fd`, following no link, and
 * adds each folder's relative path to `folders`. Refuses special files and trees past our limits.
 */
int tree_hash(int tree_fd, char ret_hex[SHA256_HEX_SIZE], StrList *folders, Error *err);
