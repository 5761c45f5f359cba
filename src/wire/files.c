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
    for (size_t i = 0; i < setup->journal_count; i++)
        free(setup->journals[i].folder);
    free(setup->journals);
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
    put_u32(out, (uint32_t)setup->journal_count);
    for (size_t i = 0; i < setup->journal_count; i++) {
        put_u32(out, setup->journals[i].share);
        put_string(out, setup->journals[i].folder);
        put_u64(out, setup->journals[i].quota_bytes);
    }
    put_u32(out, setup->uid);
    put_u32(out, setup->gid);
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
    for (uint32_t left = reader_below(payload, FILES_MAX_SHARES + 1); left > 0; left--) {
        ShareJournal *journal = ARRAY_PUSH(setup->journals, setup->journal_count);
        journal->share = reader_below(payload, (uint32_t)setup->share_count);
        journal->folder = reader_string(payload, PATH_MAX);
        journal->quota_bytes = reader_u64(payload);
    }
    setup->uid = reader_u32(payload);
    setup->gid = reader_u32(payload);
    return reader_finish(payload);
}
