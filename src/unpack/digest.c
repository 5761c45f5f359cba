#include "unpack/digest.h"

/* The EVP interface reads a config file and loads providers, and the jail has neither. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <errno.h>
#include <openssl/sha.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/strlist.h"
#include "base/text.h"

#define DEFINE_HASH(function, Context, PREFIX) \
    static void function(Span bytes, unsigned char *ret_digest) \
    { \
        Context context; \
        PREFIX##_Init(&context); \
        PREFIX##_Update(&context, bytes.data, bytes.size); \
        PREFIX##_Final(ret_digest, &context); \
    }

DEFINE_HASH(hash_sha512, SHA512_CTX, SHA512)
DEFINE_HASH(hash_sha384, SHA512_CTX, SHA384)
DEFINE_HASH(hash_sha256, SHA256_CTX, SHA256)
DEFINE_HASH(hash_sha1, SHA_CTX, SHA1)

typedef struct {
    const char *name;
    size_t size;
    void (*hash)(Span bytes, unsigned char *ret_digest);
} Algorithm;

/* Strongest first. npm has only SHA-1 for what was published before 2017. */
static const Algorithm ALGORITHMS[] = {
    {"sha512", SHA512_DIGEST_LENGTH, hash_sha512},
    {"sha384", SHA384_DIGEST_LENGTH, hash_sha384},
    {"sha256", SHA256_DIGEST_LENGTH, hash_sha256},
    {"sha1", SHA_DIGEST_LENGTH, hash_sha1},
};

/* Adds what follows the algorithm's name in each of its words, without SRI's "?options". */
static void find_values(const char *expected, const Algorithm *algorithm, StrList *values)
{
    AUTO_FREE char *words = xstrdup(expected);
    char *rest = NULL;
    for (char *word = strtok_r(words, " \t\n", &rest); word;
         word = strtok_r(NULL, " \t\n", &rest)) {
        if (!text_starts_with(word, algorithm->name))
            continue;
        const char *value = word + strlen(algorithm->name);
        if (*value == ':' || *value == '-')
            strlist_take(values, xstrndup(value, strcspn(value, "?")));
    }
}

static int compare(const Algorithm *algorithm, const StrList *values, Span bytes, Error *err)
{
    unsigned char digest[SHA512_DIGEST_LENGTH];
    algorithm->hash(bytes, digest);
    char hex[2 * sizeof(digest) + 2] = ":";
    text_hex(digest, algorithm->size, hex + 1);
    AUTO_BUF Buf base64 = {0};
    buf_add_byte(&base64, '-');
    base64_encode(&base64, (Span){(const char *)digest, algorithm->size});
    if (strlist_has(values, hex) || strlist_has(values, base64.data))
        return 0;
    const char *wanted = values->items[0];
    return error_set(err, -EKEYREJECTED, "it has changed: its digest is %s%s, and should be %s%s",
                     algorithm->name, wanted[0] == ':' ? hex : base64.data, algorithm->name,
                     wanted);
}

int unpack_digest_check(const char *expected, Span bytes, Error *err)
{
    for (size_t i = 0; i < COUNT_OF(ALGORITHMS); i++) {
        AUTO_STRLIST StrList values = {0};
        find_values(expected, &ALGORITHMS[i], &values);
        if (values.count > 0)
            return compare(&ALGORITHMS[i], &values, bytes, err);
    }
    return error_set(err, -EINVAL, "its digest \"%.200s\" is of no known kind", expected);
}
