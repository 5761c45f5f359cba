/* Where an npm package comes from, if no registry has it. */
#pragma once
#include "base/endpoint.h"
#include "base/error.h"

typedef enum {
    ORIGIN_GIT,
    ORIGIN_URL,  /* of an archive */
    ORIGIN_FILE, /* an archive on this host */
} OriginKind;

typedef struct {
    OriginKind kind;
    char *address; /* http:// or https://, without a user; or an absolute, normal path */
    char *ref;     /* git's branch, tag or commit; NULL for the default branch */
    Endpoint host; /* unless it is a file */
} Origin;

/*
 * Reads any of npm's spellings into a zeroed `origin`, which the caller frees either way. A
 * relative path starts from `cwd`. A failure has status 2.
 */
int origin_parse(const char *text, const char *cwd, Origin *origin, Error *err);
/* The caller's own canonical spelling, which npm and origin_parse() both read. */
char *origin_text(const Origin *origin);
void origin_free(Origin *origin);

/* Whether `ref`, which may be NULL, is a commit's whole hash. */
bool origin_is_commit(const char *ref);
/* Whether `pinned` is something that asking for `asked` can give. */
bool origin_fits(const Origin *pinned, const Origin *asked);
/* Whether npm takes `text` for the name of an archive. */
bool origin_names_an_archive(const char *text);
/* The caller's own copy of any address for a message: without user, password or query. */
char *origin_shown(const char *text);
