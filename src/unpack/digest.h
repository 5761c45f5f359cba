/* The digests that registries publish for archives. */
#pragma once
#include "base/error.h"

/*
 * `expected` is "sha256:HEX" or the like, or SRI: "sha512-BASE64" and others between spaces, of
 * which only those of the strongest kind count. Gives -EKEYREJECTED if `bytes` match none, and
 * -EINVAL if none is of a known kind.
 */
int unpack_digest_check(const char *expected, Span bytes, Error *err);
