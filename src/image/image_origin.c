#include "image/image_origin.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/hosts.h"

static const char *const PREFIXES[] = {
    [IMAGE_IN_REGISTRY] = "docker://",       [IMAGE_IN_FOLDER] = "oci:",
    [IMAGE_IN_OCI_ARCHIVE] = "oci-archive:", [IMAGE_IN_DOCKER_ARCHIVE] = "docker-archive:",
    [IMAGE_IN_SOME_ARCHIVE] = "archive:",
};

static bool split(const char *text, ImageOrigin *origin)
{
    bool in_registry = origin->kind == IMAGE_IN_REGISTRY;
    size_t host_size = strcspn(text, "/");
    size_t size = host_size + strcspn(text + host_size, in_registry ? ":@" : ":");
    origin->place = xstrndup(text, size);
    origin->choice = xstrdup(text + size);
    if (!in_registry)
        return text[0] == '/';
    return size > host_size &&
           endpoint_parse((Span){text, host_size}, HTTPS_PORT, &origin->registry);
}

int image_origin_parse(const char *text, ImageOrigin *origin, Error *err)
{
    while (origin->kind < COUNT_OF(PREFIXES) && !text_starts_with(text, PREFIXES[origin->kind]))
        origin->kind++;
    if (origin->kind == COUNT_OF(PREFIXES) || !split(text + strlen(PREFIXES[origin->kind]), origin))
        return error_usage(err, -EINVAL, "%s is not the name of an image", text);
    return 0;
}

void image_origin_free(ImageOrigin *origin)
{
    free(origin->place);
    free(origin->choice);
    *origin = (ImageOrigin){0};
}
