#include "base/sha256.h"

/* The EVP interface first reads a config file and loads providers, which slows every start. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/text.h"

struct Sha256 {
    SHA256_CTX context;
};

Sha256 *sha256_new(void)
{
    Sha256 *hash = NEW(Sha256);
    SHA256_Init(&hash->context);
    return hash;
}

void sha256_add(Sha256 *hash, Span bytes)
{
    SHA256_Update(&hash->context, bytes.data, bytes.size);
}

void sha256_add_field(Sha256 *hash, Span bytes)
{
    uint64_t size = bytes.size;
    SHA256_Update(&hash->context, &size, sizeof(size));
    sha256_add(hash, bytes);
}

void sha256_finish(Sha256 *hash, char ret_hex[SHA256_HEX_SIZE])
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256_Final(digest, &hash->context);
    text_hex(digest, sizeof(digest), ret_hex);
    free(hash);
}

void sha256_of(Span bytes, char ret_hex[SHA256_HEX_SIZE])
{
    Sha256 *hash = sha256_new();
    sha256_add(hash, bytes);
    sha256_finish(hash, ret_hex);
}
