/* The jail of fourwalls-unpack. */
#pragma once
#include "jail/jail.h"

#define UNPACK_JAIL_FOLDER "/folder"

/* With a NULL `folder` its root is empty. */
void unpack_confine(const char *folder, Jail *jail);
