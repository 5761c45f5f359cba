/* Leading the apt of an image to this host's mirrors. The image keeps its own release and keys. */
#pragma once
#include "package/registry.h"
#include "wire/files.h"

/*
 * Appends a .list or .sources file with the mirrors in place of Debian's own addresses. A source
 * that has no mirror is disabled, since apt would fail on it.
 */
void apt_image_rewrite(const AptMirrors *mirrors, Span text, Buf *out);
/* Adds a pair of path and content for each such file of the image in `files` that this changes. */
void apt_image_add_files(const AptMirrors *mirrors, const FilesSetup *files, StrList *pairs);
