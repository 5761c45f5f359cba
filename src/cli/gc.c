#include <errno.h>
#include <inttypes.h>

#include "base/jspan.h"
#include "base/text.h"
#include "cli/command.h"
#include "package/cache.h"
#include "policy/config.h"

static const char *const KIND_NAMES[] = {
    [CACHE_MARKER] = "marker",
    [CACHE_SNAPSHOT] = "snapshot",
    [CACHE_DOWNLOAD] = "download",
    [CACHE_TREE] = "package",
};

static int choose_limit(const Arguments *arguments, uint64_t *ret_bytes, Error *err)
{
    const char *size = arguments_value(arguments, "max-size");
    if (arguments_have(arguments, "all") && size) {
        int r = error_usage(err, -EINVAL, "--all and --max-size exclude each other");
        return error_fix(err, r, "Give one of them.");
    }
    if (size || arguments_have(arguments, "all")) {
        int r = config_parse_size(size ?: "0", ret_bytes, err);
        return r < 0 ? error_wrap(err, r, "--max-size") : 0;
    }
    Config config = {0};
    int r = config_load(&config, err);
    *ret_bytes = config.cache_bytes;
    return r;
}

static void format_json_items(const Cache *cache, bool removed, Buf *out)
{
    const char *comma = "";
    for (size_t i = 0; i < cache->count; i++) {
        const CacheItem *item = &cache->items[i];
        if (item->removed != removed)
            continue;
        buf_printf(out, "%s{\"kind\":\"%s\",\"path\":", MOVE_VALUE(comma, ","),
                   KIND_NAMES[item->kind]);
        jspan_quote(out, span_of(item->path));
        buf_printf(out, ",\"bytes\":%" PRIu64 "%s}", item->bytes,
                   item->busy ? ",\"in_use\":true" : "");
    }
}

static void format_json(const Cache *cache, uint64_t max_bytes, Buf *out)
{
    buf_add_text(out, "{\"removed\":[");
    format_json_items(cache, true, out);
    buf_add_text(out, "],\"left\":[");
    format_json_items(cache, false, out);
    buf_printf(out, "],\"left_bytes\":%" PRIu64 ",\"max_bytes\":%" PRIu64 "}\n", cache->bytes,
               max_bytes);
}

static void format_text(const Cache *cache, uint64_t max_bytes, Buf *out)
{
    uint64_t freed_bytes = 0;
    for (size_t i = 0; i < cache->count; i++) {
        const CacheItem *item = &cache->items[i];
        if (item->kind == CACHE_MARKER)
            continue;
        freed_bytes += item->removed ? item->bytes : 0;
        const char *kept = item->busy ? "in use" : "kept";
        AUTO_FREE char *size = text_rough_size(item->bytes);
        buf_printf(out, "%-7s  %-8s %6s  ", item->removed ? "removed" : kept,
                   KIND_NAMES[item->kind], size);
        text_escape(out, span_of(item->path), TEXT_ONE_LINE);
        buf_add_byte(out, '\n');
    }
    AUTO_FREE char *freed = text_rough_size(freed_bytes);
    AUTO_FREE char *left = text_rough_size(cache->bytes);
    AUTO_FREE char *limit = text_rough_size(max_bytes);
    buf_printf(out, "Removed %s. The cache holds %s", freed, left);
    if (max_bytes > 0)
        buf_printf(out, ", of at most %s", limit);
    buf_add_text(out, ".\n");
}

static int gc(const Arguments *arguments, Error *err)
{
    uint64_t max_bytes = 0;
    AUTO(cache_free) Cache cache = {0};
    int r = choose_limit(arguments, &max_bytes, err);
    if (r == 0)
        r = cache_survey(&cache, err);
    if (r < 0)
        return r;

    Error failure;
    int trimmed = cache_trim(&cache, max_bytes, 0, &failure);
    AUTO_BUF Buf out = {0};
    (arguments_have(arguments, "json") ? format_json : format_text)(&cache, max_bytes, &out);
    r = command_print(buf_span(&out), err);
    return trimmed < 0 ? command_fail_plainly(&failure) : r;
}

const Command COMMAND_GC = {
    .syntax = {.name = "gc",
               .flags = {{"all", "Remove everything that no session is using"},
                         {"max-size", "Go by this limit instead", "SIZE"},
                         {"json", "Print a JSON object"}}},
    .usage = "[--all] [--max-size SIZE] [--json]",
    .summary = "Trim the cache to its limit",
    .details = "Snapshots go first, then packages, each the longest unused first. Locks, records\n"
               "and kept folders stay. The limit is 4G, or \"cache-size\" in\n"
               "~/.config/fourwalls/settings.json.\n",
    .run = gc,
    .fail = command_fail_plainly,
};
