/* The stages of jail_enter(), for src/jail alone. */
#pragma once
#include "jail/jail.h"

int jail_build_root(const Jail *jail, Error *err);
int jail_apply_landlock(const Jail *jail, Error *err);
int jail_apply_seccomp(const Jail *jail, Error *err);
/* Adds the fix for a host that withholds namespaces to `err`, and returns its code. */
int jail_explain_namespaces(Error *err);
