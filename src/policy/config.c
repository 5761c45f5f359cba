#include "policy/config.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/jspan.h"
#include "base/places.h"
#include "base/text.h"
#include "policy/jsonc.h"
#include "policy/units.h"

enum {
    VERSION = 1,
    MAX_FILE_BYTES = 1024 * 1024,
};

static const Config DEFAULTS = {
    .cache_bytes = 4ULL << 30,
    .undo_age_ms = 14ULL * 24 * 60 * 60 * 1000,
    .undo_bytes = 16ULL << 30,
};

int config_parse_size(const char *text, uint64_t *ret_bytes, Error *err)
{
    /* Whoever writes 8 does not mean bytes, and would lose the whole cache. */
    bool lacks_unit = text[strspn(text, "0123456789. ")] == '\0' && strcmp(text, "0") != 0;
    if (!lacks_unit && units_parse_size(text, ret_bytes))
        return 0;
    int r = error_usage(err, -EINVAL, "\"%.200s\" is not a size", text);
    return error_fix(err, r, "Write a number with its unit, such as 512M or 8G.");
}

typedef struct {
    Config *config;
    Redaction *redaction;
} Target;

static int set_cache_size(const Target *target, const char *text, Error *err)
{
    return config_parse_size(text, &target->config->cache_bytes, err);
}

/* In these two, 0 is refused: it could mean "keep none" as well as "no limit". */
static int read_size_limit(const char *text, uint64_t *bytes, Error *err)
{
    *bytes = 0;
    if (strcmp(text, "none") == 0 || (config_parse_size(text, bytes, err) == 0 && *bytes > 0))
        return 0;
    error_record(err, -EINVAL, "\"%.200s\" is not a size above 0", text);
    return error_fix(err, -EINVAL, "Write a number with its unit, such as 512M or 8G, or none.");
}

int config_parse_age(const char *text, uint64_t *ret_ms, Error *err)
{
    /* Whoever writes 6m may mean months, and would lose all but six minutes. */
    bool is_clear = text_ends_with(text, "d") || text_ends_with(text, "h");
    *ret_ms = 0;
    if (strcmp(text, "none") == 0 || (is_clear && units_parse_time(text, ret_ms) && *ret_ms > 0))
        return 0;
    error_record(err, -EINVAL, "\"%.200s\" is not a number of days or hours above 0", text);
    return error_fix(err, -EINVAL, "Write one such as 90d or 12h, or write none.");
}

static int set_record_size(const Target *target, const char *text, Error *err)
{
    return read_size_limit(text, &target->config->record_bytes, err);
}

static int set_record_age(const Target *target, const char *text, Error *err)
{
    return config_parse_age(text, &target->config->record_age_ms, err);
}

static int set_undo_size(const Target *target, const char *text, Error *err)
{
    return read_size_limit(text, &target->config->undo_bytes, err);
}

static int set_undo_age(const Target *target, const char *text, Error *err)
{
    return config_parse_age(text, &target->config->undo_age_ms, err);
}

static int set_release_age(const Target *target, const char *text, Error *err)
{
    return config_parse_age(text, &target->config->min_release_age_ms, err);
}

static int add_redact(const Target *target, const char *text, Error *err)
{
    return redaction_add_name(target->redaction, text, err);
}

static int add_redact_pattern(const Target *target, const char *text, Error *err)
{
    return redaction_add_pattern(target->redaction, text, err);
}

static int set_max_body(const Target *target, const char *text, Error *err)
{
    return redaction_set_max_body(target->redaction, text, err);
}

static int set_otlp(const Target *target, const char *text, Error *err)
{
    int r = strcmp(text, COLLECTOR_NONE) == 0 ? 0 : collector_check_url(text, err);
    if (r == 0)
        memcpy(target->config->otlp, text, strlen(text) + 1);
    return r;
}

typedef struct {
    const char *name;
    int (*apply)(const Target *target, const char *text, Error *err);
    bool is_list;
} Key;

static const Key KEYS[] = {
    {"cache-size", set_cache_size},   {"record-age", set_record_age},
    {"record-size", set_record_size}, {"undo-age", set_undo_age},
    {"undo-size", set_undo_size},     {"min-release-age", set_release_age},
    {"redact", add_redact, true},     {"redact-pattern", add_redact_pattern, true},
    {"max-body", set_max_body},       {"otlp", set_otlp},
};

static int read_value(const Key *key, Span value, const Target *target, Error *err)
{
    if (!key->is_list) {
        AUTO_FREE char *text = jsonc_text(value);
        return key->apply(target, text, err);
    }
    bool is_good = jspan_kind(value) == JSPAN_ARRAY;
    int r = 0;
    Span item;
    for (size_t position = 0; is_good && r == 0 && jspan_next_item(value, &position, &item);) {
        AUTO_FREE char *text = jsonc_text(item);
        is_good = jspan_kind(item) == JSPAN_STRING;
        r = is_good ? key->apply(target, text, err) : 0;
    }
    if (is_good)
        return r;
    error_record(err, -EINVAL, "this must be a list of strings");
    return error_fix(err, -EINVAL, "Write it in this form: [\"one\", \"another\"]");
}

static int read_member(Span key, Span value, const Target *target, Error *err)
{
    if (jspan_is_string(key, "version"))
        return 0;
    AUTO_BUF Buf known = {0};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        if (jspan_is_string(key, KEYS[i].name)) {
            int r = read_value(&KEYS[i], value, target, err);
            return r < 0 ? error_wrap(err, r, "\"%s\"", KEYS[i].name) : 0;
        }
        buf_printf(&known, ", \"%s\"", KEYS[i].name);
    }
    AUTO_FREE char *name = jsonc_text(key);
    error_record(err, -EINVAL, "unknown key \"%.200s\"", name);
    return error_fix(err, -EINVAL, "The keys are \"version\"%s.", known.data);
}

static int parse(Span text, const Target *target, Error *err)
{
    AUTO_BUF Buf json = {0};
    Span root;
    int r = jsonc_read(text, &json, &root, err);
    if (r < 0)
        return r;
    if (jspan_kind(root) != JSPAN_OBJECT) {
        error_record(err, -EINVAL, "the settings must be a JSON object");
        return error_fix(err, -EINVAL, "Write them in this form: {\"cache-size\": \"8G\"}");
    }
    *target->config = DEFAULTS;
    r = jsonc_check_version(jspan_member(root, "version"), VERSION, err);
    Span key;
    Span value;
    for (size_t position = 0; r == 0 && jspan_next_member(root, &position, &key, &value);)
        r = read_member(key, value, target, err);
    return r;
}

int config_parse(Span text, Config *ret_config, Error *err)
{
    AUTO_REDACTION Redaction unused = {0};
    return parse(text, &(Target){ret_config, &unused}, err);
}

static int load(const char *path, const Target *target, Error *err)
{
    struct stat st;
    if (stat(path, &st) == 0 && !S_ISREG(st.st_mode))
        return error_set(err, -EINVAL, "%s is not an ordinary file", path);
    AUTO_BUF Buf text = {0};
    int r = file_read(path, MAX_FILE_BYTES, &text, err);
    if (r == -ENOENT) {
        *target->config = DEFAULTS;
        return 0;
    }
    if (r < 0)
        return r;
    r = parse(buf_span(&text), target, err);
    return r < 0 ? error_wrap(err, r, "%s", path) : 0;
}

int config_load(Config *ret_config, Error *err)
{
    AUTO_REDACTION Redaction unused = {0};
    return config_load_redaction(ret_config, &unused, err);
}

int config_load_redaction(Config *ret_config, Redaction *redaction, Error *err)
{
    AUTO_FREE char *path = NULL;
    int r = place_path(PLACE_CONFIG, "settings.json", &path, err);
    if (r == 0)
        r = load(path, &(Target){ret_config, redaction}, err);
    if (r < 0)
        err->status = STATUS_USAGE;
    return r;
}
