/* Which package a download is, told by the names that registries give their archives. */
#pragma once
#include <stdbool.h>

enum {
    FETCHED_MAX_BYTES = 255 /* of a name or a version */
};

typedef struct {
    const char *registry; /* npm, pypi or debian */
    /* Neither is empty, and both hold only letters, digits and "._-+~:!@/". */
    char name[FETCHED_MAX_BYTES + 1];
    char version[FETCHED_MAX_BYTES + 1];
} Fetched;

/* Whether `target`, a path with any query, names a package's archive. */
bool fetched_identify(const char *target, Fetched *ret_fetched);
