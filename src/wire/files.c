#include "wire/files.h"

#include <limits.h>

#include "base/alloc.h"

void files_setup_add(FilesSetup *setup, ShareKind kind, const char *source, const char *target)
{
    *ARRAY_PUSH(setup->shares, setup->share_count) =
        (Share){kind, xstrdup(source), xstrdup(target)};
}

void files_setup_free(FilesSetup *setup)
{
    for (size_t i = 0; i < setup->share_count; i++) {
        free(setup->shares[i].source);
        free(setup->shares[i].target);
        free(setup->shares[i].alias);
    }
    free(setup->shares);
    strlist_free(&setup->private_paths);
    *setup = (FilesSetup){0};
}

void put_files_setup(Buf *out, const FilesSetup *setup)
{
    put_u32(out, (uint32_t)setup->share_count);
    for (size_t i = 0; i < setup->share_count; i++) {
        put_u32(out, setup->shares[i].kind);
        put_string(out, setup->shares[i].source);
        put_string(out, setup->shares[i].target);
        put_string(out, setup->shares[i].alias);
    }
    put_strlist(out, &setup->private_paths);
}

int files_setup_read(Reader *payload, FilesSetup *setup)
{
    for (uint32_t left = reader_below(payload, FILES_MAX_SHARES + 1); left > 0; left--) {
        Share *share = ARRAY_PUSH(setup->shares, setup->share_count);
        share->kind = reader_below(payload, SHARE_KIND_COUNT);
        share->source = reader_string(payload, PATH_MAX);
        share->target = reader_string(payload, PATH_MAX);
        AUTO_FREE char *alias = reader_string(payload, PATH_MAX);
        share->alias = alias[0] ? MOVE_PTR(alias) : NULL;
    }
    reader_strlist(payload, FILES_MAX_SHARES, PATH_MAX, &setup->private_paths);
    return reader_finish(payload);
}
