/* What every guest sees of the host's system. */
#pragma once
#include "package/launch.h"

/* The end of every guest's PATH. */
#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Adds /usr, the folders or links beside it, the harmless parts of /etc, and PATH. */
void system_share(Launch *launch);
/* Shares a toolchain's own folder, which has no links in its path, unless it is shared already. */
void system_share_prefix(Launch *launch, const char *prefix);
/* Whether a share or link of `launch` puts something at the guest's `path`. */
bool system_shows(const Launch *launch, const char *path);
