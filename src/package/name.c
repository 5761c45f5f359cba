#include "package/name.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/sha256.h"

enum {
    MAX_LABEL_BYTES = 40,
    /* Long enough that nobody can pick a package's name to match another's hash. */
    HASH_DIGITS = 16,
};

char *name_make(const char *label, const char *identity)
{
    Buf name = {0};
    for (; *label && name.size < MAX_LABEL_BYTES; label++) {
        if (isalnum((unsigned char)*label))
            buf_add_byte(&name, *label);
        else if (name.size > 0)
            buf_add_byte(&name, strchr("._", *label) ? *label : '-');
    }
    if (name.size == 0)
        buf_add_text(&name, "server");
    if (identity) {
        char hash[SHA256_HEX_SIZE];
        sha256_of(span_of(identity), hash);
        buf_printf(&name, "-%.*s", HASH_DIGITS, hash);
    }
    return buf_take(&name);
}

char *name_of_file(const char *path)
{
    AUTO_FREE char *label = xstrdup(path_name(path));
    char *dot = strrchr(label, '.');
    if (dot && dot != label)
        *dot = '\0';
    return name_make(label, path);
}
