#include "image/image_manifest.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/sha256.h"
#include "base/text.h"
#include "package/json.h"

bool image_digest_is_valid(const char *digest)
{
    if (!digest || !text_starts_with(digest, DIGEST_PREFIX))
        return false;
    const char *hex = digest + strlen(DIGEST_PREFIX);
    return strlen(hex) == SHA256_HEX_SIZE - 1 && !hex[strspn(hex, "0123456789abcdef")];
}

char *image_digest_of(Span bytes)
{
    char hex[SHA256_HEX_SIZE];
    sha256_of(bytes, hex);
    return xasprintf(DIGEST_PREFIX "%s", hex);
}

static int add_layer(const json_t *layer, ImageManifest *manifest, Error *err)
{
    const char *type = json_text(layer, "mediaType") ?: "";
    const char *digest = json_text(layer, "digest");
    if (!strstr(type, ".tar") || strstr(type, "+encrypted"))
        return error_set(err, -ENOTSUP, "it has a layer of the type \"%.100s\", which is no tar",
                         type);
    if (!image_digest_is_valid(digest))
        return error_set(err, -EBADMSG, "one of its layers has no SHA-256 digest");
    strlist_add(&manifest->layers, digest);
    return 0;
}

int image_manifest_parse(Span text, ImageManifest *manifest, Error *err)
{
    json_auto_t *object = NULL;
    int r = json_parse(text, "its manifest", &object, err);
    if (r < 0)
        return r;
    const json_t *layers = json_object_get(object, "layers");
    const char *config = json_text(json_object_get(object, "config"), "digest");
    if (json_integer_value(json_object_get(object, "schemaVersion")) != 2 ||
        !json_is_array(layers) || !image_digest_is_valid(config)) {
        error_record(err, -ENOTSUP, "its manifest is not that of one image, in format 2");
        return error_fix(err, -ENOTSUP, "Use an image that a current tool has built.");
    }
    if (json_array_size(layers) > IMAGE_MAX_LAYERS)
        return error_set(err, -E2BIG, "it has more than %d layers", IMAGE_MAX_LAYERS);
    manifest->config = xstrdup(config);
    for (size_t i = 0; r == 0 && i < json_array_size(layers); i++)
        r = add_layer(json_array_get(layers, i), manifest, err);
    return r;
}

void image_manifest_free(ImageManifest *manifest)
{
    free(MOVE_PTR(manifest->config));
    strlist_free(&manifest->layers);
}
