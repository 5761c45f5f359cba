#include "base/base64.h"

#include <openssl/evp.h>

void base64_encode(Buf *out, Span bytes)
{
    unsigned char *room = (unsigned char *)buf_reserve(out, 2 * bytes.size + 4);
    int size = EVP_EncodeBlock(room, (const unsigned char *)bytes.data, (int)bytes.size);
    buf_commit(out, (size_t)size);
}
