/* The name of an image in a registry, by Docker's rules. */
#pragma once
#include "base/error.h"

/*
 * Gives the caller's own HOST/REPOSITORY:TAG, or HOST/REPOSITORY@sha256:HEX if `text` has a digest,
 * which makes any tag beside it a mere remark. "alpine" is docker.io/library/alpine:latest.
 */
int image_name_in_full(const char *text, char **ret_name, Error *err);
