/* The three ways in which a `docker run` line spells a mount. This touches no file. */
#pragma once
#include "base/error.h"
#include "base/strlist.h"

typedef enum {
    DOCKER_VOLUME,
    DOCKER_BIND,
    DOCKER_TMPFS,
} DockerMountKind;

typedef struct {
    DockerMountKind kind;
    char *source;   /* a bind's host path, as spelled; a volume's name, if it has one; else NULL */
    char *target;   /* absolute and normal, and not "/" */
    bool read_only; /* never of a named volume */
} DockerMount;

/* Each fills a zeroed `mount` from the value of its flag. The caller frees it either way. */
int docker_mount_from_volume(const char *value, DockerMount *mount, Error *err);
int docker_mount_from_fields(const char *value, DockerMount *mount, Error *err);
int docker_mount_from_tmpfs(const char *value, DockerMount *mount, Error *err);
void docker_mount_free(DockerMount *mount);

/* Reads a truth value as Docker does. Returns false for anything else. */
bool docker_parse_bool(const char *text, bool *ret_value);
/* Whether `word` is one of `choices`, which stand between spaces. */
bool docker_word_is_among(const char *word, const char *choices);
