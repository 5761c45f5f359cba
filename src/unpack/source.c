#include "unpack/source.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <stdio.h>

#include "base/alloc.h"
#include "unpack/zip_directory.h"

enum {
    /* The budget is asked before each. zstd can make 128M of this much. */
    FEED_BYTES = 4096,
    /* Nothing is decompressed behind our back in a plain tar or a zip. */
    PLAIN_FEED_BYTES = 256 * 1024,
};

struct UnpackSource {
    struct archive *archive;
    Span bytes;
    size_t position;
    bool is_compressed;
    bool is_zip;
    uint64_t zip_entries_left;

    UnpackBudget *budget;
    Error overrun; /* why we stopped feeding, if its code is set */

    bool in_entry;
    uint64_t entry_bytes;
    uint64_t entry_offset;
};

typedef struct {
    Span magic;
    int code;
    int (*support)(struct archive *archive);
} Compression;

static const Compression COMPRESSIONS[] = {
    {{"\x1f\x8b", 2}, ARCHIVE_FILTER_GZIP, archive_read_support_filter_gzip},
    {{"\x28\xb5\x2f\xfd", 4}, ARCHIVE_FILTER_ZSTD, archive_read_support_filter_zstd},
    {{"\x50\x2a\x4d\x18", 4}, ARCHIVE_FILTER_ZSTD, archive_read_support_filter_zstd},
    {{"\xfd\x37zXZ\0", 6}, ARCHIVE_FILTER_XZ, archive_read_support_filter_xz},
    {{"BZh", 3}, ARCHIVE_FILTER_BZIP2, archive_read_support_filter_bzip2},
};

static locale_t utf8_locale;

void unpack_source_preload(void)
{
    if (!utf8_locale)
        utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    /* The times in a zip have no zone, and must come out the same on every host. */
    setenv("TZ", "UTC0", 1);
    tzset();
}

static bool starts_with(Span bytes, Span magic)
{
    return bytes.size >= magic.size && memcmp(bytes.data, magic.data, magic.size) == 0;
}

static int count_stream(UnpackSource *source, Error *err)
{
    source->budget->current.read_bytes = source->position;
    la_int64_t stream_bytes = source->is_compressed ? archive_filter_bytes(source->archive, 0) : 0;
    return unpack_budget_reach(source->budget, stream_bytes > 0 ? stream_bytes : 0, err);
}

static la_ssize_t feed(struct archive *archive, void *context, const void **ret_data)
{
    (void)archive;
    UnpackSource *source = context;
    if (count_stream(source, &source->overrun) < 0)
        return ARCHIVE_FATAL;
    size_t most = source->is_compressed ? FEED_BYTES : PLAIN_FEED_BYTES;
    size_t left = source->bytes.size - source->position;
    size_t size = left < most ? left : most;
    *ret_data = source->bytes.data + source->position;
    source->position += size;
    source->budget->current.read_bytes = source->position;
    return (la_ssize_t)size;
}

static la_int64_t seek(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    (void)archive;
    UnpackSource *source = context;
    la_int64_t size = (la_int64_t)source->bytes.size;
    la_int64_t base = whence == SEEK_CUR ? (la_int64_t)source->position : 0;
    base = whence == SEEK_END ? size : base;
    if (offset < -base || offset > size - base)
        return ARCHIVE_FATAL;
    source->position = base + offset;
    return base + offset;
}

static int explain(const UnpackSource *source, Error *err)
{
    if (source->overrun.code < 0) {
        *err = source->overrun;
        return err->code;
    }
    const char *cause = archive_error_string(source->archive) ?: "it is cut short";
    if (archive_errno(source->archive) == ENOMEM || strstr(cause, "memory"))
        return error_set(err, -EFBIG, "it needs more memory than the limit (%s)", cause);
    return error_set(err, -EBADMSG, "it is damaged, or no tar or zip archive (%s)", cause);
}

/* One decompressor, chosen here. Left to itself, libarchive would stack any number. */
static int choose_tar(UnpackSource *source, Error *err)
{
    struct archive *archive = source->archive;
    for (size_t i = 0; i < COUNT_OF(COMPRESSIONS); i++) {
        if (!starts_with(source->bytes, COMPRESSIONS[i].magic))
            continue;
        /* A warning means that it would start a program for it. */
        if (COMPRESSIONS[i].support(archive) != ARCHIVE_OK ||
            archive_read_append_filter(archive, COMPRESSIONS[i].code) != ARCHIVE_OK)
            return error_set(err, -ENOTSUP, "this host's libarchive lacks its decompressor");
        source->is_compressed = true;
    }
    /*
     * Some readers go on past an end mark, so what stands there must be seen too. The format is set
     * because guessing it hides a decompressor's error, and last because an option unsets it.
     */
    if (archive_read_support_format_tar(archive) != ARCHIVE_OK ||
        archive_read_set_options(archive, "tar:read_concatenated_archives") != ARCHIVE_OK ||
        archive_read_set_format(archive, ARCHIVE_FORMAT_TAR) != ARCHIVE_OK)
        return explain(source, err);
    return 0;
}

static int choose_zip(UnpackSource *source, Error *err)
{
    int r = unpack_zip_check(source->bytes, &source->zip_entries_left, err);
    if (r < 0)
        return r;
    if (archive_read_support_format_zip_seekable(source->archive) != ARCHIVE_OK ||
        archive_read_set_seek_callback(source->archive, seek) != ARCHIVE_OK)
        return explain(source, err);
    return 0;
}

int unpack_source_new(Span bytes, UnpackBudget *budget, UnpackSource **ret_source, Error *err)
{
    if (bytes.size == 0)
        return error_set(err, -EBADMSG, "it is empty");
    AUTO(unpack_source_free) UnpackSource *source = NEW(UnpackSource);
    *source = (UnpackSource){.archive = archive_read_new(), .bytes = bytes, .budget = budget};
    if (!source->archive)
        return error_set(err, -ENOMEM, "out of memory");
    source->is_zip =
        starts_with(bytes, span_of("PK\x03\x04")) || starts_with(bytes, span_of("PK\x05\x06"));
    /*
     * libarchive turns names into the locale's encoding. Where it cannot, it gives a tar's name as
     * it stands, which is what we want, and a zip's not at all.
     */
    uselocale(source->is_zip && utf8_locale ? utf8_locale : LC_GLOBAL_LOCALE);
    int r = source->is_zip ? choose_zip(source, err) : choose_tar(source, err);
    if (r < 0)
        return r;
    if (archive_read_open(source->archive, source, NULL, feed, NULL) != ARCHIVE_OK)
        return explain(source, err);
    *ret_source = MOVE_PTR(source);
    return 0;
}

void unpack_source_free(UnpackSource **source)
{
    if (!*source)
        return;
    archive_read_free((*source)->archive);
    free(MOVE_PTR(*source));
    uselocale(LC_GLOBAL_LOCALE);
}

static int describe(struct archive_entry *header, UnpackEntry *ret_entry, Error *err)
{
    *ret_entry = (UnpackEntry){
        .name = archive_entry_pathname(header),
        .mode = archive_entry_mode(header),
        .target = archive_entry_symlink(header) ?: "",
        .hard_link = archive_entry_hardlink(header),
        .size = archive_entry_size(header),
        .time = {archive_entry_mtime(header), archive_entry_mtime_nsec(header)},
    };
    if (!ret_entry->name || archive_entry_size(header) < 0)
        return error_set(err, -EBADMSG, "it is damaged: an entry has no name or no size");
    return 0;
}

static bool is_about_encoding(const UnpackSource *source)
{
    const char *warning = archive_error_string(source->archive);
    return !source->is_zip && warning && strstr(warning, "can't be converted");
}

static int drop_content(UnpackSource *source, Error *err)
{
    Span bytes;
    uint64_t offset;
    int r = 1;
    while (r > 0)
        r = unpack_source_read(source, &bytes, &offset, err);
    return r;
}

int unpack_source_next(UnpackSource *source, UnpackEntry *ret_entry, Error *err)
{
    int r = drop_content(source, err);
    if (r < 0)
        return r;
    struct archive_entry *header;
    int status = archive_read_next_header(source->archive, &header);
    bool has_entry = status == ARCHIVE_OK || (status == ARCHIVE_WARN && is_about_encoding(source));
    if (source->overrun.code < 0 || (!has_entry && status != ARCHIVE_EOF))
        return explain(source, err);
    if (source->is_zip && has_entry != (source->zip_entries_left-- > 0))
        return error_set(err, -EBADMSG, "it is damaged: its directory miscounts the entries");
    r = count_stream(source, err);
    if (r < 0 || !has_entry)
        return r;

    r = describe(header, ret_entry, err) ?: unpack_budget_add_entry(source->budget, err);
    if (r == 0)
        r = unpack_budget_foresee(source->budget, ret_entry->size, err);
    source->in_entry = true;
    source->entry_bytes = ret_entry->size;
    source->entry_offset = 0;
    return r < 0 ? r : 1;
}

/* Holes count in full: whoever copies the file fills them. */
static int advance(UnpackSource *source, uint64_t offset, Error *err)
{
    uint64_t before = MOVE_VALUE(source->entry_offset, offset);
    return unpack_budget_add_bytes(source->budget, offset - before, err);
}

int unpack_source_read(UnpackSource *source, Span *ret_bytes, uint64_t *ret_offset, Error *err)
{
    const void *data = NULL;
    size_t size = 0;
    la_int64_t offset = 0;
    while (source->in_entry && size == 0) {
        int status = archive_read_data_block(source->archive, &data, &size, &offset);
        if (status == ARCHIVE_EOF) {
            source->in_entry = false;
            return advance(source, source->entry_bytes, err);
        }
        if (status != ARCHIVE_OK)
            return explain(source, err);
    }
    if (size == 0)
        return 0;
    if (offset < (la_int64_t)source->entry_offset || (uint64_t)offset + size > source->entry_bytes)
        return error_set(err, -EBADMSG, "it is damaged: an entry holds more than it declares");
    *ret_bytes = (Span){data, size};
    *ret_offset = offset;
    return advance(source, offset + size, err) ?: 1;
}
