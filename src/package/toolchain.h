/* Making a host program work in the guest: its prefix, its links, its interpreter and PATH. */
#pragma once
#include "package/launch.h"

/*
 * Shares what `program`, a result of locate_program(), needs. If it lies in no toolchain and no
 * grant, fails with status 2 and names the grant to add.
 */
int toolchain_add(const Policy *policy, const char *program, Launch *launch, Error *err);
/* Puts `folder` first in the guest's PATH, unless it is there already. */
void toolchain_add_to_path(Launch *launch, const char *folder);
/*
 * Checks that the guest can read the script `launch->argv[index]` if the host has it, and fails as
 * above. `*ret_real` is the caller's own absolute path for it, without links if it exists.
 */
int toolchain_check_script(const Policy *policy, Launch *launch, size_t index, char **ret_real,
                           Error *err);
/* Whether the guest's `path` is in a kept folder, of which the host's own tree says nothing. */
bool toolchain_is_kept(const Policy *policy, const char *path);
