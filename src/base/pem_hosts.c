/* The authorities that this host trusts. */
#include <fcntl.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/pem.h"

static const char *const SYSTEM_BUNDLES[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch, Alpine, NixOS */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL */
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* older RHEL, Amazon Linux */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/etc/ssl/cert.pem",
};
static const char *const VARIABLES[] = {
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
};

typedef struct {
    Buf *out;
    StrList seen; /* paths without links, since the variables often name the system's bundle */
} Gathering;

/* As for the tools that these variables are meant for, what cannot be read adds nothing. */
static bool add_file(Gathering *gathering, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real || strlist_has(&gathering->seen, real) || gathering->out->size > PEM_MAX_HOSTS_BYTES)
        return false;
    strlist_add(&gathering->seen, real);
    AUTO_BUF Buf text = {0};
    Error ignored;
    return file_read(real, PEM_MAX_FILE_BYTES, &text, &ignored) == 0 &&
           pem_add_certificates(gathering->out, buf_span(&text)) > 0;
}

static void add_file_or_folder(Gathering *gathering, const char *path)
{
    /* Never from the current folder, which may be a stranger's project. */
    if (path[0] != '/')
        return;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRLIST StrList names = {0};
    if (fd < 0)
        add_file(gathering, path);
    else
        (void)folder_list(fd, &names);
    STRLIST_FOREACH (name, &names) {
        AUTO_FREE char *file = path_join(path, name);
        /* OpenSSL trusts only what `openssl rehash` has named, not all that lies there. */
        if (fnmatch("+([0-9a-f]).+([0-9])", name, FNM_EXTMATCH) == 0)
            add_file(gathering, file);
    }
}

void pem_add_the_hosts(Buf *out)
{
    Gathering gathering = {out};
    for (size_t i = 0; i < COUNT_OF(SYSTEM_BUNDLES); i++)
        if (add_file(&gathering, SYSTEM_BUNDLES[i]))
            break;
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        AUTO_FREE char *paths = xstrdup(getenv(VARIABLES[i]) ?: "");
        const char *separator = strcmp(VARIABLES[i], "SSL_CERT_DIR") == 0 ? ":" : "";
        char *rest = paths;
        for (const char *path; (path = strsep(&rest, separator));)
            add_file_or_folder(&gathering, path);
    }
    strlist_free(&gathering.seen);
}
