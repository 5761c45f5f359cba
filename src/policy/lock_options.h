/* The options that hold a server's packages still. */
#pragma once
#include "policy/draft.h"

int apply_lock(Draft *draft, const char *value, Error *err);
int apply_min_release_age(Draft *draft, const char *value, Error *err);
