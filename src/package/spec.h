/* npx's command line, and the ways in which npm names a package. */
#pragma once
#include "base/error.h"
#include "base/strlist.h"

typedef struct {
    char *name;  /* such as "@scope/server" */
    char *range; /* a version, range or tag; "*" if none was given */
} Spec;

/* Reads "name" or "name@range" into a zeroed `spec`. Anything else is refused with status 2. */
int spec_parse(const char *text, Spec *spec, Error *err);
/* The same for a whole npx command. The server's own arguments start at `*ret_rest`. */
int spec_from_npx(const StrList *command, Spec *spec, size_t *ret_rest, Error *err);
void spec_free(Spec *spec);

/* Whether `name` is a package's name, and so safe as a relative path. */
bool spec_is_name(const char *name);
/* Whether a dependency's value means the registry, and not git, an address or a file. */
bool spec_is_from_registry(const char *value);
/* Fills `err` for a dependency that is not from the registry. */
int spec_refuse_dependency(const char *name, const char *value, Error *err);
