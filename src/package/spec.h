/* The ways in which a command names an npm package. */
#pragma once
#include "base/error.h"

typedef struct {
    char *name;      /* such as "@scope/server"; NULL if only its archive can tell */
    char *range;     /* a version, range or tag, "*" if none was given; or an origin_text() */
    bool has_origin; /* it is the latter */
} Spec;

typedef struct {
    Spec *items;
    size_t count;
} Specs;

/*
 * Reads "name", "name@range", an origin or "name@origin" into a zeroed `spec`. A relative path
 * starts from `cwd`. Anything else is refused with status 2.
 */
int spec_parse(const char *text, const char *cwd, Spec *spec, Error *err);
/* The caller's own spelling, for npm and for the lock. */
char *spec_text(const Spec *spec);
void spec_free(Spec *spec);
void specs_free(Specs *specs);

/* Whether `name` is a package's name, and so safe as a relative path. */
bool spec_is_name(const char *name);
