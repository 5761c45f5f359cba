/*
 * A zip describes each entry twice, before its data and in a directory at the end. Readers differ
 * in which they believe, and libarchive does not compare the names.
 */
#pragma once
#include <stdint.h>

#include "base/error.h"

/*
 * Refuses a zip in which the two disagree, entries overlap, a name is forbidden, or an entry is
 * encrypted or neither stored nor deflated.
 */
int unpack_zip_check(Span zip, uint64_t *ret_count, Error *err);
