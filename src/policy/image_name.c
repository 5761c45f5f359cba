#include "policy/image_name.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/units.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HUB "docker.io"

enum {
    MAX_NAME_BYTES = 255,
    MAX_TAG_BYTES = 128,
    HASH_DIGITS = 64,
};

static bool is_hash(const char *text)
{
    return strspn(text, DIGITS "abcdef") == HASH_DIGITS && text[HASH_DIGITS] == '\0';
}

static bool is_tag(const char *text)
{
    size_t size = strspn(text, LOWER UPPER DIGITS "_.-");
    return !text[size] && size <= MAX_TAG_BYTES && !strchr(".-", text[0]);
}

/* Words, joined by one of / . _ or by __ or by any number of dashes. */
static bool is_repository(const char *at)
{
    for (size_t size; (size = strspn(at, LOWER DIGITS)) > 0;) {
        at += size;
        if (*at == '\0')
            return true;
        if (*at == '-')
            at += strspn(at, "-");
        else if (text_starts_with(at, "__"))
            at += 2;
        else if (strchr("/._", *at))
            at++;
    }
    return false;
}

/* Where the host's name or its address in brackets ends, or NULL. */
static const char *skip_host(const char *at)
{
    if (*at == '[') {
        size_t size = strspn(at + 1, DIGITS "abcdefABCDEF:");
        return size > 0 && at[size + 1] == ']' ? at + size + 2 : NULL;
    }
    for (;; at++) {
        size_t size = strspn(at, LOWER UPPER DIGITS "-");
        if (size == 0 || at[0] == '-' || at[size - 1] == '-')
            return NULL;
        at += size;
        if (*at != '.')
            return at;
    }
}

static bool is_registry(const char *text)
{
    const char *end = skip_host(text);
    uint64_t port = 0;
    return end && (!*end || (*end == ':' && units_parse_count(end + 1, &port) && port > 0 &&
                             port <= UINT16_MAX));
}

/* Ends `text` at `mark`, which may be NULL, and returns what followed. */
static char *cut_at(char *mark)
{
    if (mark)
        *mark++ = '\0';
    return mark;
}

static const char *find_fault(const char *registry, const char *repository, const char *tag,
                              const char *digest)
{
    if (!is_registry(registry))
        return "its registry is no host with an optional port";
    if (strpbrk(repository, UPPER))
        return "its repository must be in lower case";
    if (!is_repository(repository))
        return "its repository is not made of letters and digits, joined by / . _ or -";
    if (tag && !is_tag(tag))
        return "its tag is not up to 128 letters, digits and _ . -";
    if (digest && !(text_starts_with(digest, "sha256:") && is_hash(strchr(digest, ':') + 1)))
        return "its digest is not sha256: and 64 hex digits";
    return NULL;
}

int image_name_in_full(const char *text, char **ret_name, Error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    const char *digest = cut_at(strchr(copy, '@'));
    const char *tag = cut_at(strchr(strrchr(copy, '/') ?: copy, ':'));
    const char *registry = HUB;
    const char *repository = copy;
    char *slash = strchr(copy, '/');
    if (slash &&
        (copy + strcspn(copy, ".:" UPPER) < slash || text_starts_with(copy, "localhost/"))) {
        repository = cut_at(slash);
        registry = strcmp(copy, "index." HUB) == 0 ? HUB : copy;
    }
    bool is_official = strcmp(registry, HUB) == 0 && !strchr(repository, '/');
    AUTO_FREE char *name =
        xasprintf("%s/%s%s", registry, is_official ? "library/" : "", repository);

    const char *fault = find_fault(registry, repository, tag, digest);
    if (is_hash(text))
        fault = "it is an id in Docker's own store";
    if (strlen(name) > MAX_NAME_BYTES)
        fault = "it is longer than 255 bytes";
    if (fault) {
        /* Before an @ that starts no digest, there may be a password. */
        error_record(err, -EINVAL, "\"%.200s\" is not the name of an image: %s",
                     digest && !text_starts_with(digest, "sha") ? "...@..." : text, fault);
        return error_fix(err, -EINVAL,
                         "Write one such as alpine:3 or ghcr.io/owner/server:1.0, or a path that "
                         "starts with / or ./ for an archive or OCI folder.");
    }
    *ret_name =
        digest ? xasprintf("%s@%s", name, digest) : xasprintf("%s:%s", name, tag ?: "latest");
    return 0;
}
