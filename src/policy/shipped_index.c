#include "policy/shipped_index.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "policy/jsonc.h"
#include "policy/policy.h"

enum {
    VERSION = 1,
    MAX_ENTRIES = 4096,
};

const char *const SHIPPED_TYPES[SHIPPED_TYPE_COUNT] = {"npm", "pypi", "oci"};

static int read_text(Span value, char **ret_text, Error *err)
{
    if (jspan_kind(value) != JSPAN_STRING)
        return error_set(err, -EINVAL, "a value is not a string");
    *ret_text = jsonc_text(value);
    return 0;
}

static int read_list(Span list, StrList *texts, Error *err)
{
    if (jspan_kind(list) != JSPAN_ARRAY)
        return error_set(err, -EINVAL, "a value is not a list");
    Span item;
    for (size_t position = 0; jspan_next_item(list, &position, &item);) {
        char *text = NULL;
        int r = read_text(item, &text, err);
        if (r < 0)
            return r;
        strlist_take(texts, text);
    }
    return 0;
}

static int read_field(Span key, Span value, ShippedEntry *entry, Error *err)
{
    if (jspan_is_string(key, "summary"))
        return read_text(value, &entry->summary, err);
    if (jspan_is_string(key, "variant-of"))
        return read_text(value, &entry->variant_of, err);
    if (jspan_is_string(key, "note"))
        return read_text(value, &entry->note, err);
    if (jspan_is_string(key, "host-keys"))
        return read_list(value, &entry->host_keys, err);
    for (size_t type = 0; type < SHIPPED_TYPE_COUNT; type++)
        if (jspan_is_string(key, SHIPPED_TYPES[type]))
            return read_list(value, &entry->packages[type], err);
    AUTO_FREE char *name = jsonc_text(key);
    return error_set(err, -EINVAL, "unknown key \"%.200s\"", name);
}

static int read_entry(Span object, ShippedEntry *entry, Error *err)
{
    if (!policy_name_is_valid(entry->name))
        return error_set(err, -EINVAL, "this is no name for a policy");
    Span key;
    Span value;
    int r = 0;
    for (size_t position = 0; r == 0 && jspan_next_member(object, &position, &key, &value);)
        r = read_field(key, value, entry, err);
    return r < 0 || entry->summary ? r : error_set(err, -EINVAL, "it has no \"summary\"");
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const ShippedEntry *)a)->name, ((const ShippedEntry *)b)->name);
}

static int read_entries(Span object, ShippedIndex *index, Error *err)
{
    if (jspan_kind(object) != JSPAN_OBJECT)
        return error_set(err, -EINVAL, "\"policies\" must be an object");
    Span key;
    Span value;
    for (size_t position = 0; jspan_next_member(object, &position, &key, &value);) {
        if (index->count == MAX_ENTRIES)
            return error_set(err, -E2BIG, "there are more than %d policies", MAX_ENTRIES);
        ShippedEntry *entry = ARRAY_PUSH(index->entries, index->count);
        entry->name = jsonc_text(key);
        int r = read_entry(value, entry, err);
        if (r < 0)
            return error_wrap(err, r, "\"%.200s\"", entry->name);
    }
    if (index->count > 0)
        qsort(index->entries, index->count, sizeof(*index->entries), compare_entries);
    return 0;
}

int shipped_index_parse(Span text, ShippedIndex *index, Error *err)
{
    AUTO_BUF Buf json = {0};
    Span root;
    int r = jsonc_read(text, &json, &root, err);
    if (r == 0)
        r = jsonc_check_version(jspan_member(root, "version"), VERSION, err);
    return r < 0 ? r : read_entries(jspan_member(root, "policies"), index, err);
}

const ShippedEntry *shipped_index_find(const ShippedIndex *index, const char *name)
{
    for (size_t i = 0; i < index->count; i++)
        if (strcmp(index->entries[i].name, name) == 0)
            return &index->entries[i];
    return NULL;
}

static bool is_for(const ShippedEntry *entry, const char *type, const char *package)
{
    for (size_t i = 0; i < SHIPPED_TYPE_COUNT; i++)
        if (strcmp(SHIPPED_TYPES[i], type) == 0)
            return strlist_has(&entry->packages[i], package);
    return false;
}

const ShippedEntry *shipped_index_pick(const ShippedIndex *index, const char *type,
                                       const char *package)
{
    for (size_t i = 0; i < index->count; i++)
        if (is_for(&index->entries[i], type, package))
            return &index->entries[i];
    return NULL;
}

void shipped_index_free(ShippedIndex *index)
{
    for (size_t i = 0; i < index->count; i++) {
        ShippedEntry *entry = &index->entries[i];
        free(entry->name);
        free(entry->summary);
        free(entry->variant_of);
        free(entry->note);
        strlist_free(&entry->host_keys);
        for (size_t type = 0; type < SHIPPED_TYPE_COUNT; type++)
            strlist_free(&entry->packages[type]);
    }
    free(index->entries);
    *index = (ShippedIndex){0};
}
