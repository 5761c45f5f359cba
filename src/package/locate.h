/* Finding a program on the host, without running anything. */
#pragma once
#include "base/error.h"

/*
 * Finds `command` as a shell would from `cwd`, sees through a version manager's shim, and tries the
 * usual places if PATH fails. A bare name is first looked for in `first_folder`, unless that is
 * NULL. The result is the caller's own; it may be a link, but its folder has none. Failures have
 * status 126 or 127.
 */
int locate_program(const char *command, const char *cwd, const char *first_folder, char **ret_path,
                   Error *err);
/* The absolute `path` with the links in its folder resolved, or NULL if there is no such folder. */
char *locate_folder_of(const char *path);
