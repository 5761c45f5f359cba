#include "package/origin.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/places.h"
#include "base/text.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    MAX_TEXT_BYTES = 2048
};

/* npm reaches these over HTTPS however they are spelled, and so do we. */
static const struct {
    const char *shortcut;
    const char *host;
} FORGES[] = {
    {"github:", "github.com"},
    {"gitlab:", "gitlab.com"},
    {"bitbucket:", "bitbucket.org"},
};

static const char SPELLINGS[] =
    "Write NAME, NAME@VERSION, github:USER/REPO, git+https://HOST/PATH#REF, or the address or path "
    "of a .tgz. To run a local folder, use node and --read.";

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

bool origin_names_an_archive(const char *text)
{
    return fnmatch("*.@(tgz|tar|tar?gz)", text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

bool origin_is_commit(const char *ref)
{
    size_t size = ref ? strspn(ref, "0123456789abcdef") : 0;
    return (size == 40 || size == 64) && !ref[size];
}

/* A message reaches the client's log and the model, and an address may hold a token. */
char *origin_shown(const char *text)
{
    const char *scheme_end = strstr(text, "://");
    if (!scheme_end)
        return xstrdup(text);
    const char *host = scheme_end + strlen("://");
    const char *at = memrchr(host, '@', strcspn(host, "/"));
    const char *rest = at ? at + 1 : host;
    return xasprintf("%.*s%.*s", (int)(host - text), text, (int)strcspn(rest, "?"), rest);
}

static int refuse(const char *text, const char *why, const char *fix, Error *err)
{
    AUTO_FREE char *shown = origin_shown(text);
    (void)error_usage(err, -EINVAL, "\"%.300s\" %s", shown, why);
    return error_fix(err, -EINVAL, "%s", fix);
}

static bool is_user_and_repository(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash && slash != path && slash[1] && !strchr(slash + 1, '/') && path[0] != '.' &&
           !path[strspn(path, ALPHANUMERIC "._-/")];
}

/* What follows the forge's name in `place`, if that is a repository there; else NULL. */
static const char *path_on_forge(const char *place, const char *shortcut, const char *host)
{
    if (text_starts_with(place, shortcut))
        return place + strlen(shortcut);
    const char *name = strstr(place, host);
    if (!name || !name[strlen(host)])
        return NULL;
    AUTO_FREE char *start = xstrndup(place, (size_t)(name - place) + strlen(host) + 1);
    AUTO_FREE char *as_git =
        xasprintf("@(@(git|git+https)://?(git@)%s/|?(?(git+)ssh://)git@%s[:/])", host, host);
    AUTO_FREE char *as_page = xasprintf("https://%s/", host);
    const char *path = place + strlen(start);
    bool is_page = strcmp(start, as_page) == 0 && is_user_and_repository(path);
    return is_page || matches(as_git, start) ? path : NULL;
}

static char *address_on_forge(const char *host, const char *path)
{
    return xasprintf("https://%s/%s%s", host, path, text_ends_with(path, ".git") ? "" : ".git");
}

/* The caller's own address of the repository that `place` names, or NULL if it names none. */
static char *repository_of(const char *place)
{
    if (is_user_and_repository(place) && !origin_names_an_archive(place))
        return address_on_forge(FORGES[0].host, place);
    for (size_t i = 0; i < COUNT_OF(FORGES); i++) {
        const char *path = path_on_forge(place, FORGES[i].shortcut, FORGES[i].host);
        if (path)
            return address_on_forge(FORGES[i].host, path);
    }
    return matches("git+http?(s)://*", place) ? xstrdup(place + strlen("git+")) : NULL;
}

static int check_address(const char *text, Origin *origin, Error *err)
{
    HttpUrl url;
    if (!http_url_parse(span_of(origin->address), &url) || !matches("http*", origin->address))
        return refuse(text, "is not a valid address", SPELLINGS, err);
    origin->host = url.endpoint;
    if (!url.userinfo.data)
        return 0;
    return refuse(text, "holds a user or token, which would have to enter a guest",
                  "Publish the package to a private registry, or make an archive of it with npm "
                  "pack and name that file.",
                  err);
}

static int read_ref(const char *text, const char *ref, Origin *origin, Error *err)
{
    if (!ref[0])
        return 0;
    origin->ref = xstrdup(ref);
    if (ref[0] != '-' && ref[0] != '+' && !ref[strspn(ref, ALPHANUMERIC "._-+/@")])
        return 0;
    return refuse(text, "names no branch, tag or commit",
                  "Name one after the #. semver: and path: are not supported.", err);
}

static bool is_plain_path(const char *path)
{
    uint32_t point;
    for (size_t size; *path; path += size) {
        size = utf8_decode(span_of(path), &point);
        if (size == 0 || point < ' ' || strchr("#%?\\", *path))
            return false;
    }
    return true;
}

static int read_path(const char *text, const char *cwd, Origin *origin, Error *err)
{
    const char *path = text_starts_with(text, "file:") ? text + strlen("file:") : text;
    if (!origin_names_an_archive(path) || strchr(path, ':'))
        return refuse(text, "does not name a package", SPELLINGS, err);
    AUTO_FREE char *home = NULL;
    int r = text_starts_with(path, "~/") ? place_home(&home, err) : 0;
    if (r < 0)
        return r;
    origin->kind = ORIGIN_FILE;
    origin->address = home ? path_absolute(home, path + strlen("~/")) : path_absolute(cwd, path);
    if (is_plain_path(origin->address) && !strchr(origin->address, ':'))
        return 0;
    return refuse(origin->address, "is a path that npm would misread",
                  "Move the archive to a path in UTF-8 without any of: # % ? : \\", err);
}

int origin_parse(const char *text, const char *cwd, Origin *origin, Error *err)
{
    if (strlen(text) > MAX_TEXT_BYTES)
        return refuse(text, "is longer than 2048 bytes", SPELLINGS, err);
    const char *hash = strchrnul(text, '#');
    AUTO_FREE char *place = xstrndup(text, (size_t)(hash - text));
    origin->address = repository_of(place);
    if (origin->address) {
        origin->kind = ORIGIN_GIT;
        int r = check_address(text, origin, err);
        return r < 0 ? r : read_ref(text, hash + (*hash == '#'), origin, err);
    }
    if (matches("http?(s)://*", place)) {
        origin->kind = ORIGIN_URL;
        origin->address = MOVE_PTR(place);
        return check_address(text, origin, err);
    }
    if (matches("@(git?(+*)://|ssh://|git@)*", place))
        return refuse(text, "is a repository that is not reached over HTTP",
                      "A guest has no SSH keys. Write: git+https://HOST/PATH", err);
    return read_path(text, cwd, origin, err);
}

char *origin_text(const Origin *origin)
{
    static const char *const PREFIXES[] = {
        [ORIGIN_GIT] = "git+", [ORIGIN_URL] = "", [ORIGIN_FILE] = "file:"};
    return xasprintf("%s%s%s%s", PREFIXES[origin->kind], origin->address, origin->ref ? "#" : "",
                     origin->ref ?: "");
}

bool origin_fits(const Origin *pinned, const Origin *asked)
{
    return pinned->kind == asked->kind && strcmp(pinned->address, asked->address) == 0 &&
           (!origin_is_commit(asked->ref) || strcmp(pinned->ref ?: "", asked->ref) == 0);
}

void origin_free(Origin *origin)
{
    free(origin->address);
    free(origin->ref);
    *origin = (Origin){0};
}
