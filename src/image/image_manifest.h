/* An image's manifest, in OCI's format or Docker's second. It is as untrusted as the image. */
#pragma once
#include "base/error.h"
#include "base/strlist.h"

#define DIGEST_PREFIX "sha256:"
#define IMAGE_BLOBS "blobs/sha256" /* in an OCI folder */
/* Of all its blobs: as much as a stored tree may hold. */
#define IMAGE_MAX_BYTES (8ULL << 30)
#define IMAGE_TOO_LARGE "its layers come to more than the limit of 8G"

enum {
    IMAGE_MAX_LAYERS = 512,
    IMAGE_MAX_JSON_BYTES = 4 * 1024 * 1024, /* of a manifest or a configuration */
};

/* Digests, each of which passes image_digest_is_valid(). */
typedef struct {
    char *config;
    StrList layers; /* lowest first */
} ImageManifest;

/* Whether it is "sha256:" and 64 small hex digits. Takes NULL. */
bool image_digest_is_valid(const char *digest);
/* The caller's own. */
char *image_digest_of(Span bytes);
/* Fills a zeroed `manifest`, which the caller frees either way. */
int image_manifest_parse(Span text, ImageManifest *manifest, Error *err);
void image_manifest_free(ImageManifest *manifest);
