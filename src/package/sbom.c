#include "package/sbom.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/path.h"
#include "base/text.h"
#include "package/json.h"

static const struct {
    const char *prefix; /* in SRI */
    const char *name;   /* in CycloneDX */
    size_t size;
} HASHES[] = {
    {"sha1-", "SHA-1", 20},
    {"sha256-", "SHA-256", 32},
    {"sha384-", "SHA-384", 48},
    {"sha512-", "SHA-512", 64},
};

static void add_hash(const char *word, json_t *hashes)
{
    for (size_t i = 0; i < COUNT_OF(HASHES); i++) {
        AUTO_BUF Buf bytes = {0};
        if (!text_starts_with(word, HASHES[i].prefix) ||
            !base64_decode(&bytes, span_of(word + strlen(HASHES[i].prefix))) ||
            bytes.size != HASHES[i].size)
            continue;
        char hex[2 * 64 + 1];
        text_hex(bytes.data, bytes.size, hex);
        json_array_append_new(hashes, json_pack("{ss ss}", "alg", HASHES[i].name, "content", hex));
    }
}

static json_t *hashes_of(const char *integrity)
{
    json_t *hashes = json_array();
    AUTO_FREE char *words = xstrdup(integrity);
    for (char *rest = words; rest;)
        add_hash(strsep(&rest, " "), hashes);
    return hashes;
}

static void add_encoded(Buf *out, const char *text, const char *kept)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (isalnum(*at) || strchr(".-_~", *at) || strchr(kept, *at))
            buf_add_byte(out, (char)*at);
        else
            buf_printf(out, "%%%02X", *at);
    }
}

/* An image's package URL has only the last part of its name, and the rest as a qualifier. */
static char *package_url(const char *type, const json_t *package)
{
    const char *name = json_text(package, "name");
    const char *version = json_text(package, "version");
    const char *origin = json_text(package, "origin");
    bool is_image = strcmp(type, "oci") == 0;
    Buf url = {0};
    buf_printf(&url, "pkg:%s/", type);
    add_encoded(&url, is_image ? path_name(name) : name, "/");
    if (version) {
        buf_add_byte(&url, '@');
        add_encoded(&url, version, "");
    }
    if (is_image ? name[0] != '/' && strchr(name, '/') : origin != NULL) {
        buf_printf(&url, "?%s_url=",
                   is_image                          ? "repository"
                   : text_starts_with(origin, "git") ? "vcs"
                                                     : "download");
        add_encoded(&url, is_image ? name : origin, "/:");
    }
    return buf_take(&url);
}

static json_t *component_of(const char *type, const json_t *package, const char *url)
{
    const char *integrity = json_text(package, "integrity");
    return json_pack("{ss ss ss ss* ss so*}", "type",
                     strcmp(type, "oci") == 0 ? "container" : "library", "bom-ref", url, "name",
                     json_text(package, "name"), "version", json_text(package, "version"), "purl",
                     url, "hashes", integrity ? hashes_of(integrity) : NULL);
}

static json_t *components_of(const Launch *launch)
{
    const char *type = launch->package_type ?: "generic";
    json_auto_t *packages = json_loads(launch->packages, 0, NULL);
    json_auto_t *seen = json_object();
    json_t *components = json_array();
    size_t i;
    const json_t *package;
    json_array_foreach (packages, i, package) {
        /* One version may lie at several places in a tree. */
        AUTO_FREE char *url = package_url(type, package);
        if (!json_object_get(seen, url))
            json_array_append_new(components, component_of(type, package, url));
        json_object_set(seen, url, json_true());
    }
    return components;
}

void sbom_write(const Launch *launch, Buf *out)
{
    json_t *tool = json_pack("{ss ss ss}", "type", "application", "name", "fourwalls", "version",
                             FOURWALLS_VERSION);
    json_t *metadata = json_pack("{s{s[o]} s{ss ss}}", "tools", "components", tool, "component",
                                 "type", "application", "name", launch->name);
    json_auto_t *document =
        json_pack("{ss ss si so so}", "bomFormat", "CycloneDX", "specVersion", "1.5", "version", 1,
                  "metadata", metadata, "components", components_of(launch));
    AUTO_FREE char *text = json_dumps(document, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    buf_printf(out, "%s\n", text);
}
