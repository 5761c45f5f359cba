/* What a `docker run` line means for a policy. Private to this folder. */
#pragma once
#include "policy/draft.h"

/*
 * After all settings, since those of fourwalls win over the line's: if the command is such a line,
 * turns it into an image, variables and grants, and leaves the image's arguments as the command.
 */
int docker_options_settle(Draft *draft, Error *err);
