/*
 * What `docker save` writes, once unpacked, made into an OCI folder. skopeo could read the archive
 * itself, but would decompress its layers without a limit, and write a manifest of its own, whose
 * digest another version need not repeat.
 */
#pragma once
#include "base/error.h"
#include "base/strlist.h"

#define DOCKER_SAVE_LIST "manifest.json"

/*
 * Adds the paths of the configuration and then the layers of the image called `name` in that list,
 * or of its only image if `name` is "". They are untrusted.
 */
int docker_save_choose(Span list, const char *name, StrList *paths, Error *err);
/* Links that image's files from the folder `saved` into the empty folder `layout`. */
int docker_save_convert(const char *saved, const char *name, const char *layout, Error *err);
