/* What a folder holds. */
#pragma once
#include "base/strlist.h"

/* Adds the names but "." and "..", in the order of their bytes. Returns 0 or a negative errno. */
int folder_list(int folder_fd, StrList *names);
