#include "package/origin_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/file.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/sha256.h"
#include "base/sys.h"
#include "base/text.h"
#include "package/npm_guest.h"
#include "package/origin.h"
#include "policy/rule.h"

#define MAX_ARCHIVE_BYTES (2LL << 30)

extern const char NPM_GIT_SCRIPT[];
extern const char NPM_DOWNLOAD_SCRIPT[];

int origin_store_open(const NpmRequest *request, const char *downloads, OriginStore *store,
                      Error *err)
{
    store->request = request;
    store->folder = path_join(downloads, "origins");
    store->scratch = path_join(downloads, "guest");
    store->known = json_object();
    int r = folder_make(AT_FDCWD, store->folder, 0700);
    return r < 0 ? error_sys(err, r, "cannot make the folder %s", store->folder) : 0;
}

void origin_store_free(OriginStore *store)
{
    free(store->folder);
    free(store->scratch);
    json_decref(store->known);
}

/* Whether the command itself names this file, or anything on this host and port. */
static bool is_typed(const Specs *specs, const Origin *origin)
{
    for (size_t i = 0; i < specs->count; i++) {
        AUTO(origin_free) Origin typed = {0};
        Error ignored;
        if (!specs->items[i].has_origin ||
            origin_parse(specs->items[i].range, "/", &typed, &ignored) < 0)
            continue;
        bool has_hosts = typed.kind != ORIGIN_FILE && origin->kind != ORIGIN_FILE;
        if (has_hosts ? endpoint_equal(&typed.host, &origin->host) : origin_fits(origin, &typed))
            return true;
    }
    return false;
}

static bool any_rule_reaches(const StrList *rules, const Endpoint *host)
{
    STRLIST_FOREACH (text, rules) {
        AUTO_RULE NetRule *rule = NULL;
        Error ignored;
        if (net_rule_parse(text, false, &rule, &ignored) == 0 && net_rule_reaches(rule, host))
            return true;
    }
    return false;
}

/* A dependency must not choose whom this host calls. */
static int choose_rules(const NpmRequest *request, const Origin *origin, StrList *rules, Error *err)
{
    AUTO_FREE char *host = endpoint_text(&origin->host);
    strlist_add_all(rules, request->policy->install_allow.items);
    if (is_typed(request->specs, origin)) {
        strlist_add(rules, host);
        /* Where GitHub sends those who download an archive. */
        if (origin->kind == ORIGIN_URL && strcmp(host, "github.com:443") == 0) {
            strlist_add(rules, "codeload.github.com:443");
            strlist_add(rules, "release-assets.githubusercontent.com:443");
        }
    }
    if (any_rule_reaches(rules, &origin->host))
        return 0;
    AUTO_FREE char *shown = origin_shown(origin->address);
    AUTO_FREE char *word = text_shell_word(host);
    error_record(err, -EPERM, "a dependency comes from %s, which is not in a registry", shown);
    return error_fix(err, -EPERM,
                     "If you trust that host, which install scripts can then reach too, add: "
                     "--install-allow %s",
                     word);
}

/* Nor may it choose which of the user's files enters its tree. Returns a descriptor. */
static int open_local(const NpmRequest *request, const Origin *origin, Error *err)
{
    AUTO_FREE char *real = realpath(origin->address, NULL);
    bool is_granted =
        real && origin_names_an_archive(real) && policy_grant_for(request->policy, real);
    if (!is_granted && !is_typed(request->specs, origin)) {
        AUTO_FREE char *word = text_shell_word(origin->address);
        error_record(err, -EPERM, "a dependency comes from the file %s", origin->address);
        return error_fix(err, -EPERM, "If you have that archive and trust it, add: --read %s",
                         word);
    }
    int fd = sys_open_canonical(real ?: origin->address, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0)
        return fd;
    (void)error_sys(err, fd, "cannot open %s", origin->address);
    err->status = fd == -ENOENT ? STATUS_NOT_FOUND : err->status;
    return fd;
}

static int run_guest(const OriginStore *store, const Origin *origin, const StrList *rules,
                     Error *err)
{
    bool is_git = origin->kind == ORIGIN_GIT;
    AUTO_FREE char *shown = origin_shown(origin->address);
    if (is_git && !folder_has("/usr/bin", "git") && !folder_has("/usr/local/bin", "git")) {
        error_record(err, -ENOENT, "fetching %s needs git, which is not in /usr", shown);
        return error_fix(err, -ENOENT, "Install it, as with: sudo apt-get install git");
    }
    int r = tree_remove(AT_FDCWD, store->scratch);
    if (r == 0)
        r = folder_make(AT_FDCWD, store->scratch, 0700);
    if (r < 0)
        return error_sys(err, r, "cannot make the folder %s", store->scratch);

    notice("fetching %s in a machine", shown);
    char *const git[] = {
        "sh", "-c", (char *)NPM_GIT_SCRIPT, "sh", origin->address, origin->ref ?: "HEAD", NULL};
    char *const download[] = {store->request->tools->node, "-e", (char *)NPM_DOWNLOAD_SCRIPT,
                              origin->address, NULL};
    int status = npm_guest_run(store->request, "fetch-package", store->scratch, rules,
                               is_git ? git : download, err);
    if (status <= 0)
        return status;
    error_record(err, -EIO, "cannot fetch %s%s%s", shown, origin->ref ? " at " : "",
                 origin->ref ?: "");
    return error_fix(err, -EIO,
                     "The lines above say why. It must be there without a login, and a host that "
                     "it redirects to needs --install-allow HOST.");
}

static int read_commit(int folder_fd, Origin *origin, Error *err)
{
    AUTO_BUF Buf text = {0};
    (void)json_read_beneath(folder_fd, "commit", &text);
    const char *line = buf_span(&text).data;
    AUTO_FREE char *commit = xstrndup(line, strcspn(line, "\n"));
    if (!origin_is_commit(commit) ||
        (origin_is_commit(origin->ref) && strcmp(commit, origin->ref) != 0))
        return error_set(err, -EBADMSG, "git did not deliver the commit that was asked for");
    free(origin->ref);
    origin->ref = MOVE_PTR(commit);
    return 0;
}

/* Returns a descriptor of the archive, and puts the commit in the place of git's ref. */
static int open_remote(const OriginStore *store, Origin *origin, Error *err)
{
    AUTO_STRLIST StrList rules = {0};
    int r = choose_rules(store->request, origin, &rules, err);
    if (r == 0)
        r = run_guest(store, origin, &rules, err);
    if (r < 0)
        return r;
    AUTO_CLOSE int folder_fd = sys_open_canonical(store->scratch, O_PATH | O_DIRECTORY);
    if (origin->kind == ORIGIN_GIT && (r = read_commit(folder_fd, origin, err)) < 0)
        return r;
    int fd = sys_open_beneath(folder_fd, "archive", O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    return fd < 0 ? error_sys(err, fd, "cannot open the archive that was fetched") : fd;
}

static char *integrity_of(const char hex[SHA256_HEX_SIZE])
{
    char digest[SHA256_HEX_SIZE / 2];
    for (size_t i = 0; i < sizeof(digest); i++)
        digest[i] = (char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    Buf text = {0};
    buf_add_text(&text, "sha256-");
    base64_encode(&text, (Span){digest, sizeof(digest)});
    return buf_take(&text);
}

/* npm/hook.cjs spells these names too. */
static char *path_of_archive(const OriginStore *store, const char *integrity)
{
    AUTO_FREE char *name = xstrdup(integrity);
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';
    return path_join(store->folder, name);
}

char *origin_store_find(const OriginStore *store, const char *integrity)
{
    AUTO_FREE char *path = path_of_archive(store, integrity);
    return text_starts_with(integrity, "sha256-") && access(path, F_OK) == 0 ? MOVE_PTR(path)
                                                                             : NULL;
}

static int copy_and_hash(int from_fd, int to_fd, char ret_hex[SHA256_HEX_SIZE])
{
    struct stat st;
    if (fstat(from_fd, &st) < 0 || !S_ISREG(st.st_mode))
        return -EINVAL;
    Sha256 *hash = sha256_new();
    char bytes[64 * 1024];
    int r = st.st_size > MAX_ARCHIVE_BYTES ? -EFBIG : 0;
    for (off_t left = st.st_size; r == 0 && left > 0; left -= (off_t)sizeof(bytes)) {
        size_t size = left < (off_t)sizeof(bytes) ? (size_t)left : sizeof(bytes);
        r = read_exact(from_fd, bytes, size);
        if (r < 0)
            break;
        sha256_add(hash, (Span){bytes, size});
        r = write_all(to_fd, bytes, size);
    }
    sha256_finish(hash, ret_hex);
    return r;
}

/* A copy, so that what is unpacked is what was hashed. */
static int keep(const OriginStore *store, int archive_fd, char **ret_integrity, Error *err)
{
    AUTO_CLOSE int fd = file_open_unnamed(store->folder, err);
    if (fd < 0)
        return fd;
    char hex[SHA256_HEX_SIZE];
    int r = copy_and_hash(archive_fd, fd, hex);
    if (r < 0)
        return error_sys(err, r, "cannot copy the archive, which must be a plain file of up to 2G");
    *ret_integrity = integrity_of(hex);
    AUTO_FREE char *path = path_of_archive(store, *ret_integrity);
    return file_publish(fd, path, err);
}

static int fetch(OriginStore *store, Origin *origin, const char *asked, Error *err)
{
    if (++store->count > ORIGIN_STORE_MAX_ARCHIVES)
        return error_set(err, -E2BIG, "more than %d of its packages are not from a registry",
                         ORIGIN_STORE_MAX_ARCHIVES);
    AUTO_CLOSE int fd = origin->kind == ORIGIN_FILE ? open_local(store->request, origin, err)
                                                    : open_remote(store, origin, err);
    AUTO_FREE char *integrity = NULL;
    int r = fd < 0 ? fd : keep(store, fd, &integrity, err);
    if (r < 0)
        return r;
    AUTO_FREE char *pinned = origin_text(origin);
    json_auto_t *pin = json_pack("{ss ss}", "origin", pinned, "integrity", integrity);
    json_object_set(store->known, asked, pin);
    json_object_set(store->known, pinned, pin);
    return 0;
}

int origin_store_get(OriginStore *store, const char *text, const json_t **ret_pin, Error *err)
{
    AUTO(origin_free) Origin origin = {0};
    int r = origin_parse(text, "/", &origin, err);
    if (r < 0) {
        err->status = STATUS_SANDBOX;
        error_advise(err, "Try another version of the server, or install it yourself and run its "
                          "script with --read.");
        return error_wrap(err, r, "a dependency cannot be fetched");
    }
    AUTO_FREE char *asked = origin_text(&origin);
    if (!json_object_get(store->known, asked))
        r = fetch(store, &origin, asked, err);
    *ret_pin = json_object_get(store->known, asked);
    return r;
}

int origin_store_fill(OriginStore *store, json_t *packages, Error *err)
{
    const char *folder;
    const json_t *entry;
    json_object_foreach (packages, folder, entry) {
        const char *origin = json_text(entry, "origin");
        const char *integrity = json_text(entry, "integrity");
        AUTO_FREE char *archive = origin ? origin_store_find(store, integrity) : NULL;
        if (!origin || archive)
            continue;
        const json_t *pin = NULL;
        int r = origin_store_get(store, origin, &pin, err);
        if (r < 0)
            return r;
        if (strcmp(json_text(pin, "integrity"), integrity) == 0)
            continue;
        AUTO_FREE char *shown = origin_shown(origin);
        error_record(err, -EKEYREJECTED, "%s is not the archive that was locked", shown);
        return error_fix(err, -EKEYREJECTED,
                         "Find out why before you accept it with: fourwalls prepare --update");
    }
    return 0;
}
