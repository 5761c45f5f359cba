/* Where an image comes from: Policy.image, taken apart. */
#pragma once
#include "base/endpoint.h"
#include "base/error.h"

#define DOCKER_HUB "docker.io"

typedef enum {
    IMAGE_IN_REGISTRY,
    IMAGE_IN_FOLDER,
    IMAGE_IN_OCI_ARCHIVE,
    IMAGE_IN_DOCKER_ARCHIVE,
    IMAGE_IN_SOME_ARCHIVE,
} ImageOriginKind;

typedef struct {
    ImageOriginKind kind;
    char *place;       /* HOST/REPOSITORY, or a path */
    char *choice;      /* ":TAG", "@DIGEST" or "" */
    Endpoint registry; /* as the name has it; only in a registry */
} ImageOrigin;

/* Fills a zeroed `origin`, which the caller frees either way. */
int image_origin_parse(const char *text, ImageOrigin *origin, Error *err);
void image_origin_free(ImageOrigin *origin);
