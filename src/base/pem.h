/* Certificates in PEM. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/strlist.h"

enum {
    PEM_MAX_FILE_BYTES = 4 * 1024 * 1024,
    PEM_MAX_HOSTS_BYTES = 16 * 1024 * 1024,
};

/*
 * Appends the certificate blocks of `text` and returns their number. It leaves out all else, such
 * as a private key that shares the file.
 */
size_t pem_add_certificates(Buf *out, Span text);
/* The same for files that the user named, each of which must hold one. */
int pem_add_files(Buf *out, const StrList *paths, Error *err);
/* Appends those that this host trusts. It reads no further file past PEM_MAX_HOSTS_BYTES. */
void pem_add_the_hosts(Buf *out);
