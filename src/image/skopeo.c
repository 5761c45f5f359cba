#include "image/skopeo.h"

#include <errno.h>
#include <fcntl.h>

#include "base/address.h"
#include "base/alloc.h"
#include "base/listing.h"
#include "base/pem.h"
#include "base/text.h"
#include "image/image_config.h"
#include "image/image_manifest.h"
#include "image/image_routes.h"
#include "package/fetch_run.h"
#include "package/locate.h"

#define AUTH_FILE "auth.json"
#define CA_FILE "ca.pem"

enum {
    KEPT_OUTPUT_BYTES = 8 * 1024,
};

typedef struct {
    const char *copy;
    StrList argv;
    StrList env;
    StrList runnable;
    StrList readable;
    StrList files;
    DialerSetup routes;
    ImageLogin login;
    Buf output; /* the last of it */
    bool is_too_large;
} Skopeo;

static void skopeo_free(Skopeo *skopeo)
{
    strlist_free(&skopeo->argv);
    strlist_free(&skopeo->env);
    strlist_free(&skopeo->runnable);
    strlist_free(&skopeo->readable);
    strlist_free(&skopeo->files);
    dialer_setup_free(&skopeo->routes);
    image_login_free(&skopeo->login);
    buf_free(&skopeo->output);
}

static int add_program(Skopeo *skopeo, Error *err)
{
    AUTO_FREE char *found = NULL;
    int r = locate_program("skopeo", "/", NULL, &found, err);
    AUTO_FREE char *program = r < 0 ? NULL : realpath(found, NULL);
    if (!program) {
        error_record(err, -ENOENT, "an image needs skopeo, which is not installed");
        return error_fix(err, -ENOENT, "On Debian and Ubuntu: sudo apt-get install skopeo");
    }
    strlist_add(&skopeo->runnable, program);
    /* Signatures are not checked, so that there is no policy to read; the lock pins the image. */
    strlist_add_all(&skopeo->argv,
                    (char *[]){program, "--insecure-policy", ("--override-os=" IMAGE_OS),
                               ("--override-arch=" IMAGE_ARCHITECTURE), ("--tmpdir=" FETCH_PROJECT),
                               "copy", "--remove-signatures", NULL});
    strlist_add_all(&skopeo->env, (char *[]){("HOME=" FETCH_SCRATCH), "PATH=/nonexistent",
                                             ("XDG_RUNTIME_DIR=" FETCH_SCRATCH), NULL});
    return 0;
}

static int add_trust(Skopeo *skopeo, const Policy *policy, Error *err)
{
    AUTO_BUF Buf authorities = {0};
    pem_add_the_hosts(&authorities);
    int r = pem_add_files(&authorities, &policy->ca_files, err);
    strlist_add(&skopeo->files, CA_FILE);
    strlist_take(&skopeo->files, buf_take(&authorities));
    strlist_add(&skopeo->env, "SSL_CERT_FILE=" FETCH_SCRATCH "/" CA_FILE);
    return r;
}

/* The jail gets this one login and no other. */
static void add_login(Skopeo *skopeo, const char *host)
{
    if (!skopeo->login.entry)
        return;
    strlist_add(&skopeo->files, AUTH_FILE);
    strlist_take(&skopeo->files, xasprintf("{\"auths\":{\"%s\":%s}}", host, skopeo->login.entry));
    strlist_add(&skopeo->argv, "--src-authfile=" FETCH_SCRATCH "/" AUTH_FILE);
}

static int add_registry(Skopeo *skopeo, const Policy *policy, const ImageOrigin *origin, Error *err)
{
    int r = image_routes_make(&origin->registry, policy, &skopeo->routes, err);
    if (r == 0)
        r = image_login_find(origin->place, &skopeo->login, err);
    if (r == 0)
        r = add_trust(skopeo, policy, err);
    if (r < 0)
        return r;
    const char *path = strchr(origin->place, '/');
    bool is_local = address_host_is_loopback(origin->registry.host);
    AUTO_FREE char *host = is_local ? xasprintf(IMAGE_LOOPBACK_ALIAS ":%u", origin->registry.port)
                                    : xstrndup(origin->place, (size_t)(path - origin->place));
    add_login(skopeo, host);
    strlist_add(&skopeo->env, "HTTPS_PROXY=" FETCH_PROXY_URL);
    /* Without this variable, plain HTTP has no way out of the jail. */
    if (is_local) {
        strlist_add(&skopeo->env, "HTTP_PROXY=" FETCH_PROXY_URL);
        strlist_add(&skopeo->argv, "--src-tls-verify=false");
    }
    strlist_add(&skopeo->argv, "--retry-times=2");
    strlist_take(&skopeo->argv, xasprintf("docker://%s%s%s", host, path, origin->choice));
    return 0;
}

static void add_folder(Skopeo *skopeo, const ImageOrigin *origin)
{
    strlist_add(&skopeo->readable, origin->place);
    strlist_take(&skopeo->argv, xasprintf("oci:%s%s", origin->place, origin->choice));
}

/* The jail limits the size of one blob, but skopeo fetches several at once. */
static bool on_output(void *context, Span output)
{
    Skopeo *skopeo = context;
    buf_add_span(&skopeo->output, output);
    if (skopeo->output.size > KEPT_OUTPUT_BYTES)
        buf_consume(&skopeo->output, skopeo->output.size - KEPT_OUTPUT_BYTES);
    skopeo->is_too_large = tree_allocated_bytes(AT_FDCWD, skopeo->copy) > IMAGE_MAX_BYTES;
    return !skopeo->is_too_large;
}

static void describe(void *context, Buf *out)
{
    const Skopeo *skopeo = context;
    AUTO_FREE char *size = text_rough_size(tree_allocated_bytes(AT_FDCWD, skopeo->copy));
    buf_printf(out, "after %s of the image", size);
}

/* The caller's own copy of what its last line says, which is: level=fatal msg="...". */
static char *last_words(const char *text)
{
    static const char MARK[] = "level=fatal msg=\"";
    const char *mark = strstr(text, MARK);
    Buf words = {0};
    for (const char *at = mark ? mark + strlen(MARK) : text; *at && (!mark || *at != '"'); at++) {
        bool is_escape = mark && at[0] == '\\' && at[1];
        at += is_escape;
        buf_add_byte(&words, *at == (is_escape ? 'n' : '\n') ? ' ' : *at);
    }
    return buf_take(&words);
}

static void advise_login(const ImageLogin *login, const ImageOrigin *origin, Error *err)
{
    AUTO_FREE char *host = xstrndup(origin->place, strcspn(origin->place, "/"));
    if (login->helper && !login->entry)
        error_advise(err,
                     "Check the name. fourwalls runs no credential helper, such as your "
                     "docker-credential-%.60s. If the image is private, run: skopeo login "
                     "--authfile ~/.config/containers/auth.json %s",
                     login->helper, host);
    else
        error_advise(err, "Check the name. If the image is private, run: skopeo login %s", host);
}

int skopeo_explain(const char *output, int status, const ImageOrigin *origin,
                   const ImageLogin *login, Error *err)
{
    static const struct {
        const char *sign;
        const char *fix; /* NULL for that of a login */
    } CAUSES[] = {
        {"x509", "If you trust the registry's authority, name its certificate with --ca."},
        {"HTTP response to HTTPS", "Plain HTTP works only for a registry on loopback."},
        {"toomanyrequests", "Wait, or raise the registry's limit on pulls with skopeo login."},
        {"unauthorized", NULL},
        {"denied: ", NULL},
        /* Newer releases leave out the code of an error that has its standard message. */
        {"authentication required", NULL},
        {"resource is denied", NULL},
        {": denied", NULL},
        {"username/password", NULL},
        {"Forbidden", NULL},
        {"manifest unknown", "Check the name. If the locked image is gone, `fourwalls prepare "
                             "--update` moves to today's."},
        {"no image found in", "Use an image for " IMAGE_OS "/" IMAGE_ARCHITECTURE "."},
        {"more than one image", "Add its tag to the path, as in PATH:TAG."},
        {"not match", "A blob has changed. Find out why before you trust its source again."},
    };
    AUTO_FREE char *words = last_words(output);
    if (strstr(words, "file too large"))
        return error_set(err, -EFBIG, IMAGE_TOO_LARGE);
    error_record(err, -EIO, "skopeo ended with status %d: %.1000s", status, words);
    for (size_t i = 0; i < COUNT_OF(CAUSES) && !err->fix[0]; i++) {
        if (!strstr(words, CAUSES[i].sign))
            continue;
        if (CAUSES[i].fix)
            error_advise(err, "%s", CAUSES[i].fix);
        else if (origin->kind == IMAGE_IN_REGISTRY)
            advise_login(login, origin, err);
    }
    return -EIO;
}

int skopeo_copy(const Policy *policy, const ImageOrigin *origin, const char *copy,
                const char *scratch, Error *err)
{
    AUTO(skopeo_free) Skopeo skopeo = {copy};
    int r = add_program(&skopeo, err);
    if (r == 0 && origin->kind == IMAGE_IN_REGISTRY)
        r = add_registry(&skopeo, policy, origin, err);
    else if (r == 0)
        add_folder(&skopeo, origin);
    if (r < 0)
        return r;
    strlist_add(&skopeo.argv, "dir:" FETCH_CACHE);
    const FetchJob job = {
        .label = "skopeo",
        .argv = &skopeo.argv,
        .env = &skopeo.env,
        .runnable = &skopeo.runnable,
        .readable = &skopeo.readable,
        .files = &skopeo.files,
        .project = scratch,
        .cache = copy,
        .max_file_bytes = IMAGE_MAX_BYTES,
        .routes = &skopeo.routes,
        .on_output = on_output,
        .describe = describe,
        .context = &skopeo,
        .registry = "image's registry",
        .blocked_fix = "If the registry keeps its tokens or layers there, add: --install-allow ",
    };
    int status = fetch_run(&job, err);
    if (skopeo.is_too_large)
        return error_set(err, -EFBIG, IMAGE_TOO_LARGE);
    if (status == -ETIMEDOUT)
        return error_fix(
            err, status,
            "A pull starts over. Copy the image with skopeo to an OCI folder, and name that.");
    if (status <= 0)
        return status;
    return skopeo_explain(buf_span(&skopeo.output).data, status, origin, &skopeo.login, err);
}
