#include "package/fetch_setup.h"

#include <limits.h>

enum {
    MAX_ARGUMENTS = 64
};

void put_fetch_setup(Buf *out, const FetchSetup *setup)
{
    put_string(out, setup->node);
    put_string(out, setup->npm_folder);
    put_string(out, setup->project);
    put_string(out, setup->cache);
    put_strlist(out, setup->arguments);
    put_bytes(out, setup->npmrc);
    put_bytes(out, setup->ca);
    put_bytes(out, setup->extra_ca);
}

static const char *read_path(Reader *payload, StrList *paths)
{
    strlist_take(paths, reader_string(payload, PATH_MAX));
    return paths->items[paths->count - 1];
}

int fetch_setup_read(Reader *payload, StrList *paths, StrList *arguments, FetchSetup *ret_setup)
{
    ret_setup->node = read_path(payload, paths);
    ret_setup->npm_folder = read_path(payload, paths);
    ret_setup->project = read_path(payload, paths);
    ret_setup->cache = read_path(payload, paths);
    reader_strlist(payload, MAX_ARGUMENTS, PATH_MAX, arguments);
    ret_setup->arguments = arguments;
    ret_setup->npmrc = reader_bytes(payload, FETCH_MAX_SETUP_BYTES);
    ret_setup->ca = reader_bytes(payload, FETCH_MAX_SETUP_BYTES);
    ret_setup->extra_ca = reader_bytes(payload, FETCH_MAX_SETUP_BYTES);
    return reader_finish(payload);
}
