#include "unpack/zip_directory.h"

#include <errno.h>

#include "base/alloc.h"
#include "unpack/budget.h"
#include "unpack/names.h"
#include "wire/codec.h"

enum {
    LOCAL_MARK = 0x04034b50,
    CENTRAL_MARK = 0x02014b50,
    END_MARK = 0x06054b50,
    END64_MARK = 0x06064b50,
    LOCATOR_MARK = 0x07064b50,
    CENTRAL_BYTES = 46,
    END_BYTES = 22,
    LOCATOR_BYTES = 20,
    ZIP64_FIELD = 1,
    FLAG_ENCRYPTED = 1,
    METHOD_STORED = 0,
    METHOD_DEFLATED = 8,
};

typedef struct {
    uint64_t count;
    uint64_t size;
    uint64_t offset;
} Directory;

/* What both headers say, in the same order. */
typedef struct {
    uint64_t flags;
    uint64_t method;
    uint64_t packed_bytes;
    uint64_t plain_bytes;
    uint64_t name_bytes;
    uint64_t extra_bytes;
} Header;

typedef struct {
    uint64_t start;
    uint64_t end;
} Extent;

static int damaged(const char *how, Error *err)
{
    return error_set(err, -EBADMSG, "it is damaged: %s", how);
}

static Reader reader_at(Span zip, uint64_t offset)
{
    Reader reader = reader_of(zip);
    reader_raw(&reader, offset);
    return reader;
}

static uint64_t number(Reader *reader, size_t size)
{
    Span bytes = reader_raw(reader, size);
    uint64_t value = 0;
    for (size_t i = bytes.size; i > 0; i--)
        value = value << 8 | (unsigned char)bytes.data[i - 1];
    return value;
}

static bool has_mark(Span zip, uint64_t offset, uint32_t mark)
{
    Reader reader = reader_at(zip, offset);
    return number(&reader, 4) == mark;
}

/* The directory must end where its end record starts, or readers would shift it differently. */
static bool find_directory(Span zip, Directory *ret_directory)
{
    if (zip.size < END_BYTES)
        return false;
    uint64_t end = zip.size - END_BYTES;
    for (; !has_mark(zip, end, END_MARK); end--)
        if (end == 0 || zip.size - end > END_BYTES + UINT16_MAX)
            return false;

    bool is_wide = end >= LOCATOR_BYTES && has_mark(zip, end - LOCATOR_BYTES, LOCATOR_MARK);
    if (is_wide) {
        Reader locator = reader_at(zip, end - LOCATOR_BYTES + 8);
        end = number(&locator, 8);
        if (!has_mark(zip, end, END64_MARK))
            return false;
    }
    Reader reader = reader_at(zip, end + (is_wide ? 32 : 10));
    Directory found;
    found.count = number(&reader, is_wide ? 8 : 2);
    found.size = number(&reader, is_wide ? 8 : 4);
    found.offset = number(&reader, is_wide ? 8 : 4);
    *ret_directory = found;
    return !reader.failed && found.size <= end && found.offset == end - found.size &&
           found.count <= found.size / CENTRAL_BYTES;
}

static Header read_header(Reader *reader)
{
    Header header;
    reader_raw(reader, 2); /* the version */
    header.flags = number(reader, 2);
    header.method = number(reader, 2);
    reader_raw(reader, 8); /* the time and the checksum */
    header.packed_bytes = number(reader, 4);
    header.plain_bytes = number(reader, 4);
    header.name_bytes = number(reader, 2);
    header.extra_bytes = number(reader, 2);
    return header;
}

/* A number that is too large for its place stands in an extra field. */
static void widen(Span extra, Header *header, uint64_t *offset)
{
    uint64_t *values[] = {&header->plain_bytes, &header->packed_bytes, offset};
    for (Reader fields = reader_of(extra); !fields.failed;) {
        uint64_t kind = number(&fields, 2);
        Reader field = reader_of(reader_raw(&fields, number(&fields, 2)));
        for (size_t i = 0; kind == ZIP64_FIELD && i < COUNT_OF(values); i++)
            if (*values[i] == UINT32_MAX)
                *values[i] = number(&field, 8);
    }
}

/* libarchive compares the sizes and the checksum itself. */
static int check_local(Span body, const Header *central, Span name, Extent *extent, Error *err)
{
    Reader reader = reader_at(body, extent->start);
    uint64_t mark = number(&reader, 4);
    Header local = read_header(&reader);
    Span local_name = reader_raw(&reader, local.name_bytes);
    reader_raw(&reader, local.extra_bytes);
    reader_raw(&reader, central->packed_bytes);
    if (reader.failed || mark != LOCAL_MARK)
        return damaged("the entry is not where the directory says", err);
    if (!span_equal(name, local_name) || local.method != central->method)
        return damaged("the entry's two headers disagree", err);
    if ((local.flags | central->flags) & FLAG_ENCRYPTED)
        return error_set(err, -EBADMSG, "it is encrypted");
    if (local.method != METHOD_STORED && local.method != METHOD_DEFLATED)
        return error_set(err, -EBADMSG, "it is neither stored nor deflated");
    extent->end = body.size - reader.rest.size;
    return 0;
}

static int check_entry(Span body, Reader *directory, Extent *ret_extent, Error *err)
{
    uint64_t mark = number(directory, 4);
    reader_raw(directory, 2); /* who made it */
    Header header = read_header(directory);
    uint64_t comment_bytes = number(directory, 2);
    reader_raw(directory, 8); /* the disk and the attributes */
    ret_extent->start = number(directory, 4);
    Span name = reader_raw(directory, header.name_bytes);
    widen(reader_raw(directory, header.extra_bytes), &header, &ret_extent->start);
    reader_raw(directory, comment_bytes);
    if (directory->failed || mark != CENTRAL_MARK)
        return damaged("its directory is cut short", err);

    /* Here too, since an extra field can give libarchive another name than other readers see. */
    int r = unpack_name_check(name, err) ?: check_local(body, &header, name, ret_extent, err);
    int shown = name.size < 200 ? (int)name.size : 200;
    return r < 0 ? error_wrap(err, r, "entry \"%.*s\"", shown, name.data) : 0;
}

static int by_start(const void *a, const void *b)
{
    const Extent *first = a;
    const Extent *second = b;
    return (first->start > second->start) - (first->start < second->start);
}

int unpack_zip_check(Span zip, uint64_t *ret_count, Error *err)
{
    Directory directory;
    if (!find_directory(zip, &directory))
        return damaged("its directory is missing or out of place", err);
    if (directory.count > UNPACK_MAX_ENTRIES)
        return error_set(err, -EFBIG, "it passes the limit of %d entries", UNPACK_MAX_ENTRIES);

    AUTO_FREE Extent *extents = xcalloc(directory.count + 1, sizeof(Extent));
    Reader reader = reader_of((Span){zip.data + directory.offset, directory.size});
    for (uint64_t i = 0; i < directory.count; i++) {
        int r = check_entry((Span){zip.data, directory.offset}, &reader, &extents[i], err);
        if (r < 0)
            return r;
    }
    if (reader_finish(&reader) < 0)
        return damaged("its directory miscounts the entries", err);

    qsort(extents, directory.count, sizeof(Extent), by_start);
    for (uint64_t i = 1; i < directory.count; i++)
        if (extents[i].start < extents[i - 1].end)
            return damaged("entries overlap, as in a decompression bomb", err);
    *ret_count = directory.count;
    return 0;
}
