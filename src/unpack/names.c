#include "unpack/names.h"

#include <errno.h>

#include "unpack/budget.h"

bool unpack_name_next(Span *path, Span *ret_name)
{
    while (path->size > 0 && path->data[0] == '/')
        *path = (Span){path->data + 1, path->size - 1};
    if (path->size == 0)
        return false;
    const char *slash = memchr(path->data, '/', path->size);
    *ret_name = (Span){path->data, slash ? (size_t)(slash - path->data) : path->size};
    *path = (Span){path->data + ret_name->size, path->size - ret_name->size};
    return true;
}

int unpack_name_check(Span path, Error *err)
{
    if (path.size > UNPACK_MAX_PATH_BYTES)
        return error_set(err, -EFBIG, "the path is over the limit of %d bytes",
                         UNPACK_MAX_PATH_BYTES);
    if (path.size > 0 && path.data[0] == '/')
        return error_set(err, -EPERM, "the path is absolute");
    if (path.size > 0 && memchr(path.data, '\0', path.size))
        return error_set(err, -EPERM, "the path has a NUL");
    for (Span name; unpack_name_next(&path, &name);) {
        if (span_equal(name, span_of("..")))
            return error_set(err, -EPERM, "the path has \"..\"");
        if (name.size > UNPACK_MAX_NAME_BYTES)
            return error_set(err, -EFBIG, "a name is over the limit of %d bytes",
                             UNPACK_MAX_NAME_BYTES);
    }
    return 0;
}

int unpack_name_clean(const char *path, unsigned strip, Buf *out, Error *err)
{
    Span rest = span_of(path);
    int r = unpack_name_check(rest, err);
    if (r < 0)
        return r;
    unsigned seen = 0;
    for (Span name; unpack_name_next(&rest, &name);) {
        if (seen++ < strip || span_equal(name, span_of(".")))
            continue;
        if (out->size > 0)
            buf_add_byte(out, '/');
        buf_add_span(out, name);
    }
    return 0;
}

Span unpack_name_split(const char *path, const char **ret_name)
{
    const char *slash = strrchr(path, '/');
    *ret_name = slash ? slash + 1 : path;
    return (Span){path, slash ? (size_t)(slash - path) : 0};
}
