/* Policies by name: the user's, in the config folder, and else the shipped ones. */
#pragma once
#include "base/error.h"
#include "base/strlist.h"

/* The spelling alone decides, so that no file in the current folder can stand in for a name. */
bool named_is_name(const char *value);
/* The caller's own path of the policy. -ENOENT, with the nearest name, if there is none. */
int named_path(const char *name, char **ret_path, bool *ret_is_shipped, Error *err);
/* Adds the names of the user's own, sorted. */
int named_list_own(StrList *names, Error *err);
