#include "package/fetch_setup.h"

#include <errno.h>
#include <limits.h>

enum {
    MAX_ITEMS = 4096
};

void put_fetch_setup(Buf *out, const FetchJob *job)
{
    const StrList *const lists[] = {job->argv, job->env, job->runnable, job->readable, job->files};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        put_strlist(out, lists[i] ?: &(StrList){0});
    put_string(out, job->project);
    put_string(out, job->cache);
    put_u64(out, job->max_file_bytes);
}

int fetch_setup_read(Reader *payload, FetchSetup *setup)
{
    StrList *const lists[] = {&setup->argv, &setup->env, &setup->runnable, &setup->readable,
                              &setup->files};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        reader_strlist(payload, MAX_ITEMS, FETCH_MAX_SETUP_BYTES, lists[i]);
    setup->project = reader_string(payload, PATH_MAX);
    setup->cache = reader_string(payload, PATH_MAX);
    setup->max_file_bytes = reader_u64(payload);
    return setup->argv.count == 0 || setup->files.count % 2 ? -EBADMSG : reader_finish(payload);
}
