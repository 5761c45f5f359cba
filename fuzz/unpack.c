/*
 * Archives, through libarchive, the zip directory and the tree. The input is tried as it is, as a
 * digest, and as lines that each become a tar entry, since a fuzzer seldom hits a tar's checksum.
 */
#include <errno.h>
#include <stdio.h>

#include "base/alloc.h"
#include "fuzz.h"
#include "unpack/digest.h"
#include "unpack/source.h"
#include "unpack/unpacker.h"

enum {
    BLOCK_BYTES = 512
};

/* A line is the type flag, the name, a space, and the target or content. */
static void add_entry(Buf *tar, char *line)
{
    char *text = strchrnul(line + 1, ' ');
    if (*text)
        *text++ = '\0';
    size_t size = strchr("125", line[0]) ? 0 : strnlen(text, BLOCK_BYTES);
    char blocks[2 * BLOCK_BYTES] = {0};
    snprintf(blocks, 100, "%s", line + 1);
    snprintf(blocks + 124, 12, "%011zo", size);
    snprintf(blocks + 148, 10, "        %c", line[0]);
    snprintf(blocks + 157, 100, "%s", size ? "" : text);
    memcpy(blocks + 257, "ustar\00000", 9);
    unsigned sum = 0;
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        sum += (unsigned char)blocks[i];
    snprintf(blocks + 148, 7, "%06o", sum);
    memcpy(blocks + BLOCK_BYTES, text, size);
    buf_add(tar, blocks, size ? sizeof(blocks) : BLOCK_BYTES);
}

static int unpack_in_memory(UnpackMode mode, Span first, Span second)
{
    AUTO(unpacker_free) Unpacker *unpacker = NULL;
    Error err = {0};
    REQUIRE(unpacker_new(mode, -1, NULL, &unpacker, &err) == 0);
    int r = unpacker_add(unpacker, &(UnpackItem){.into = "in"}, first, &err);
    if (r == 0 && second.data)
        r = unpacker_add(unpacker, &(UnpackItem){.into = "in"}, second, &err);
    r = r ?: unpacker_finish(unpacker, &err);
    REQUIRE(r == 0 || r == -EPERM || r == -EFBIG || r == -EBADMSG);
    REQUIRE(r == 0 || (err.code == r && unpacker_culprit(unpacker) > 0));
    return r;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    unpack_source_preload();
    const Span none = {0};
    (void)unpack_in_memory(UNPACK_CHECK, (Span){(const char *)data, size}, none);

    AUTO_FREE char *text = xstrndup((const char *)data, size);
    Error err;
    REQUIRE(unpack_digest_check(text, span_of(text), &err) < 0);

    AUTO_BUF Buf lower = {0};
    AUTO_BUF Buf upper = {0};
    Buf *tar = &lower;
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (line[0] == '-')
            tar = &upper;
        else
            add_entry(tar, line);
    }
    REQUIRE(unpack_in_memory(UNPACK_CHECK, buf_span(&lower), none) ==
            unpack_in_memory(UNPACK_FILES, buf_span(&lower), none));
    (void)unpack_in_memory(UNPACK_LAYER, buf_span(&lower), buf_span(&upper));
    return 0;
}
