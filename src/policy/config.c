#include "policy/config.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/jspan.h"
#include "base/places.h"
#include "policy/jsonc.h"
#include "policy/units.h"

enum {
    VERSION = 1,
    MAX_FILE_BYTES = 1024 * 1024,
};

static const Config DEFAULTS = {.cache_bytes = 4ULL << 30};

int config_parse_size(const char *text, uint64_t *ret_bytes, Error *err)
{
    /* Whoever writes 8 does not mean bytes, and would lose the whole cache. */
    bool lacks_unit = text[strspn(text, "0123456789. ")] == '\0' && strcmp(text, "0") != 0;
    if (!lacks_unit && units_parse_size(text, ret_bytes))
        return 0;
    int r = error_usage(err, -EINVAL, "\"%.200s\" is not a size", text);
    return error_fix(err, r, "Write a number with its unit, such as 512M or 8G.");
}

static int read_member(Span key, Span value, Config *config, Error *err)
{
    if (jspan_is_string(key, "version"))
        return 0;
    if (!jspan_is_string(key, "cache-size")) {
        AUTO_FREE char *name = jsonc_text(key);
        error_record(err, -EINVAL, "unknown key \"%.200s\"", name);
        return error_fix(err, -EINVAL, "The keys are \"version\" and \"cache-size\".");
    }
    AUTO_FREE char *size = jsonc_text(value);
    int r = config_parse_size(size, &config->cache_bytes, err);
    return r < 0 ? error_wrap(err, r, "\"cache-size\"") : 0;
}

int config_parse(Span text, Config *ret_config, Error *err)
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
    *ret_config = DEFAULTS;
    r = jsonc_check_version(jspan_member(root, "version"), VERSION, err);
    Span key;
    Span value;
    for (size_t position = 0; r == 0 && jspan_next_member(root, &position, &key, &value);)
        r = read_member(key, value, ret_config, err);
    return r;
}

static int load(const char *path, Config *ret_config, Error *err)
{
    struct stat st;
    if (stat(path, &st) == 0 && !S_ISREG(st.st_mode))
        return error_set(err, -EINVAL, "%s is not an ordinary file", path);
    AUTO_BUF Buf text = {0};
    int r = file_read(path, MAX_FILE_BYTES, &text, err);
    if (r == -ENOENT) {
        *ret_config = DEFAULTS;
        return 0;
    }
    if (r < 0)
        return r;
    r = config_parse(buf_span(&text), ret_config, err);
    return r < 0 ? error_wrap(err, r, "%s", path) : 0;
}

int config_load(Config *ret_config, Error *err)
{
    AUTO_FREE char *path = NULL;
    int r = place_path(PLACE_CONFIG, "settings.json", &path, err);
    if (r == 0)
        r = load(path, ret_config, err);
    if (r < 0)
        err->status = STATUS_USAGE;
    return r;
}
