/* Who runs an image's command, by the image's own lists of users and groups. */
#pragma once
#include "package/launch.h"

enum {
    ACCOUNTS_MAX_FILE_BYTES = 16 * 1024 * 1024,
    ACCOUNTS_MAX_GROUPS = 1024,
};

/*
 * Sets the ids, groups and home of `launch` as Docker would for `user`: "", NAME or UID, perhaps
 * with :GROUP. A number needs no line in the lists; a name does.
 */
int accounts_choose(const char *user, Span passwd, Span group, Launch *launch, Error *err);
/* The same by the files of the unpacked image at `root`, in which links mean that root. */
int accounts_apply(const char *user, const char *root, Launch *launch, Error *err);
