/* Getting an image's blobs into a folder on this host, from wherever it is. */
#pragma once
#include "image/image_manifest.h"
#include "image/image_origin.h"
#include "policy/policy.h"

/* Starts as {0}. All of it follows from `digest`; the layers are still to be checked. */
typedef struct {
    char *digest; /* of the manifest */
    ImageManifest manifest;
    Buf config;
    char *blobs; /* a folder, in which each has the hex digits of its digest as its name */
} PulledImage;

/*
 * Gets the image with the manifest `digest`, or if that is NULL the one that `origin` names today.
 * It works in the folder `downloads`, and uses what an earlier call left there if that has the
 * digest. The caller frees `image` either way.
 */
int image_pull(const Policy *policy, const ImageOrigin *origin, const char *digest,
               const char *downloads, PulledImage *image, Error *err);
/* Lays its layers into the empty folder `root`, in a jail. Refuses one that has changed. */
int image_unpack(const PulledImage *image, const char *root, Error *err);
void pulled_image_free(PulledImage *image);
