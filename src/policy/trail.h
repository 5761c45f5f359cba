/* Resolving a host path while noting every name that the result depends on. */
#pragma once
#include "base/strlist.h"

/* All of these are absolute, and have no links but for the last name of those in `links`. */
typedef struct {
    char *real;    /* where the path leads */
    StrList names; /* each folder and file on the way that is no link */
    StrList links; /* each link that was followed */
    int error;     /* why the path does not lead to anything, as a negative errno; else 0 */
} Trail;

#define AUTO_TRAIL AUTO(trail_free)

/* Follows an absolute path as the kernel would. What does not exist is taken as it is spelled. */
Trail trail_follow(const char *path);
void trail_free(Trail *trail);
