/* SHA-256 in hex. */
#pragma once
#include "base/buf.h"

enum {
    SHA256_HEX_SIZE = 65 /* with the NUL */
};

typedef struct Sha256 Sha256;

Sha256 *sha256_new(void);
void sha256_add(Sha256 *hash, Span bytes);
/* Adds a length and then the bytes, so that no two lists of fields hash alike. */
void sha256_add_field(Sha256 *hash, Span bytes);
/* Writes the digest and frees the hash. */
void sha256_finish(Sha256 *hash, char ret_hex[SHA256_HEX_SIZE]);
void sha256_of(Span bytes, char ret_hex[SHA256_HEX_SIZE]);
