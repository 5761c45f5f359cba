/* The options that put an OCI image in place of the host's /usr. Private to this folder. */
#pragma once
#include "policy/draft.h"

int apply_image(Draft *draft, const char *value, Error *err);
int apply_entrypoint(Draft *draft, const char *value, Error *err);
int apply_user(Draft *draft, const char *value, Error *err);
/* After all settings: refuses those that lack their image, and settles the working folder. */
int image_options_settle(Draft *draft, Error *err);
