/* Seeded configs in every style that people save. Each token begins with "tok" and a number. */
#pragma once
#include "base/alloc.h"
#include "base/text.h"
#include "unit.h"

typedef struct {
    uint64_t seed;
    bool is_toml;
    const char *eol;
    unsigned tokens;
    Buf text;
} Sample;

#define PICK(sample, ...) \
    ({ \
        const char *choices_[] = {__VA_ARGS__}; \
        choices_[random_below(&(sample)->seed, COUNT_OF(choices_))]; \
    })

static inline bool one_in(Sample *sample, uint32_t count)
{
    return random_below(&sample->seed, count) == 0;
}

static inline void put(Sample *sample, const char *text)
{
    for (; *text; text++)
        if (*text == '\n')
            buf_add_text(&sample->text, sample->eol);
        else
            buf_add_byte(&sample->text, *text);
}

static inline void put_gap(Sample *sample, bool may_break)
{
    if (!may_break)
        put(sample, PICK(sample, "", " ", " ", "\t "));
    else if (sample->is_toml)
        put(sample, PICK(sample, "", " ", "\n  ", "\n\n\t", " # \"a\", ]\n  "));
    else
        put(sample, PICK(sample, "", " ", "\n  ", "\n\n\t", " // \"a\", ]\n  ", "/* é, } */"));
}

static inline void put_point(Sample *sample, uint32_t point, bool is_long)
{
    Buf *out = &sample->text;
    bool capitals = one_in(sample, 2);
    if (is_long && point != ' ' && point != '\n' && one_in(sample, 12))
        put(sample, "\\ \n   ");
    if (!one_in(sample, 8)) {
        if (point == '\n')
            put(sample, is_long && out->data[out->size - 1] != '"' ? "\n" : "\\n");
        else if (point == '"' || point == '\\' || (point == '/' && !sample->is_toml && capitals))
            buf_printf(out, "\\%c", (int)point);
        else
            utf8_encode(out, point);
    } else if (point <= 0xffff) {
        buf_printf(out, capitals ? "\\u%04X" : "\\u%04x", point);
    } else if (sample->is_toml) {
        buf_printf(out, capitals ? "\\U%08X" : "\\U%08x", point);
    } else {
        buf_printf(out, capitals ? "\\u%04X\\u%04x" : "\\u%04x\\u%04X",
                   0xd800 + ((point - 0x10000) >> 10), 0xdc00 + (point & 0x3ff));
    }
}

static inline void put_string(Sample *sample, const char *text, bool is_key)
{
    bool is_long = sample->is_toml && !is_key && one_in(sample, 4);
    bool is_literal = sample->is_toml && !strpbrk(text, is_long ? "'" : "'\n") && one_in(sample, 3);
    const char *quotes = is_long ? (is_literal ? "'''" : "\"\"\"") : is_literal ? "'" : "\"";
    put(sample, quotes);
    put(sample, is_long && one_in(sample, 2) ? "\n" : "");
    if (is_literal)
        put(sample, text);
    for (uint32_t point = 0; !is_literal && *text; put_point(sample, point, is_long))
        text += utf8_decode(span_of(text), &point);
    put(sample, quotes);
}

static inline void put_key(Sample *sample, const char *key)
{
    if (sample->is_toml && !strpbrk(key, " .") && !one_in(sample, 3))
        put(sample, key);
    else
        put_string(sample, key, true);
    put_gap(sample, false);
}

static inline void put_name(Sample *sample, const char *key)
{
    put_key(sample, key);
    put(sample, sample->is_toml ? "=" : ":");
    put_gap(sample, !sample->is_toml && one_in(sample, 4));
}

static inline void put_value(Sample *sample)
{
    const char *plain = PICK(sample, "", "-y", "--", "/My Files/данные", "a\\b \"c\" it's", "# //");
    AUTO_FREE char *token =
        xasprintf("%stok%04u%s", PICK(sample, "", "", "url=\"\\"), ++sample->tokens,
                  PICK(sample, "_plain", "/a+b/c=", "é日本😀", "\"q\\u0041", "one\ntwo"));
    put_string(sample, one_in(sample, 2) ? token : plain, false);
}

/* What stands before the item `index` of `count`, or after the last. */
static inline void put_comma(Sample *sample, size_t index, size_t count, bool may_break)
{
    if (index > 0 && (index < count || (may_break && one_in(sample, 3)))) {
        put_gap(sample, may_break && one_in(sample, 4));
        put(sample, ",");
    }
    put_gap(sample, may_break);
}

static inline void put_args(Sample *sample)
{
    put_name(sample, "args");
    put(sample, "[");
    size_t count = random_below(&sample->seed, 4);
    for (size_t i = 0; put_comma(sample, i, count, true), i < count; i++)
        put_value(sample);
    put(sample, "]");
}

static const char *const SAMPLE_VARIABLES[] = {"A", "KEEP", "b.c", "KEEP_TOO", "D"};

static inline void put_env(Sample *sample)
{
    put_name(sample, "env");
    put(sample, "{");
    size_t count = random_below(&sample->seed, 6);
    for (size_t i = 0; put_comma(sample, i, count, !sample->is_toml), i < count; i++) {
        put_name(sample, SAMPLE_VARIABLES[i]);
        if (text_starts_with(SAMPLE_VARIABLES[i], "KEEP"))
            put_string(sample, "${KEPT}", false);
        else if (one_in(sample, 8))
            put(sample, "8080");
        else
            put_value(sample);
    }
    put(sample, "}");
}

/* The command is field 0, and the last is one that nobody reads. */
static inline void put_field(Sample *sample, size_t field, const char *program)
{
    if (field == 1) {
        put_args(sample);
    } else if (field == 2) {
        put_env(sample);
    } else {
        put_name(sample, field == 0 ? program : "timeout");
        put_string(sample, field == 0 ? "npx" : "5", false);
    }
}

static inline void put_braced_entry(Sample *sample, const char *program)
{
    size_t count = 1 + random_below(&sample->seed, 4);
    size_t turn = random_below(&sample->seed, 4);
    put(sample, "{");
    for (size_t i = 0; put_comma(sample, i, count, !sample->is_toml), i < count; i++)
        put_field(sample, (i + turn) % count, program);
    put(sample, "}");
}

static inline void put_line_end(Sample *sample)
{
    put(sample, PICK(sample, "\n", "\n", "\n  ", " # note = 1\n", "\n\n# [x]\n"));
}

/* `lead` stands before each key. Returns whether it has an env. */
static inline bool put_lines(Sample *sample, const char *lead)
{
    size_t count = 1 + random_below(&sample->seed, 4);
    size_t turn = random_below(&sample->seed, 4);
    for (size_t i = 0; i < count; i++) {
        put(sample, lead);
        put_field(sample, (i + turn) % count, "command");
        put_line_end(sample);
    }
    return count > 2;
}

static inline void put_env_lines(Sample *sample, const char *lead)
{
    for (size_t i = 0, count = random_below(&sample->seed, 4); i < count; i++) {
        put(sample, lead);
        put_name(sample, SAMPLE_VARIABLES[i]);
        if (i == 1)
            put_string(sample, "${KEPT}", false);
        else
            put_value(sample);
        put_line_end(sample);
    }
}

static inline void put_toml(Sample *sample)
{
    put(sample, "when = 1979-05-27 07:32:00Z\nn = [1_000, -inf, 0x1f, [true], {a.b = ''}]\n"
                "s = \"\"\"\n[mcp_servers.no]\n\"\"\"\"\"\n[[p.q]]\nx = 1\n[p.q.r]\n[[p.q]]\n"
                "[mcp_servers]\n");
    put_name(sample, "in braces");
    put_braced_entry(sample, "command");
    put_line_end(sample);
    if (!put_lines(sample, "dotted . "))
        put_env_lines(sample, "dotted.env.");
    put(sample, "[ mcp_servers . 'a.b' ]\n");
    bool has_env = put_lines(sample, "");
    put(sample, "[mcp_servers.last]\n");
    put_lines(sample, "");
    if (!has_env) {
        put(sample, "[mcp_servers.\"a.b\".env] # apart\n");
        put_env_lines(sample, "");
    }
    if (one_in(sample, 2) && text_ends_with(sample->text.data, sample->eol))
        buf_truncate(&sample->text, sample->text.size - strlen(sample->eol));
}

static inline void put_json(Sample *sample)
{
    bool is_nested = one_in(sample, 4);
    put(sample, "{\"other\": [\"\\ud800\", 1e999, {\"mcpServers\": 1}],");
    put_name(sample, is_nested ? "context_servers" : PICK(sample, "mcpServers", "servers"));
    put(sample, "{");
    for (size_t i = 0; put_comma(sample, i, 3, true), i < 3; i++) {
        put_name(sample, (const char *[]){"one", "два", "a b"}[i]);
        put(sample, is_nested ? "{\"command\": " : "");
        put_braced_entry(sample, is_nested ? "path" : "command");
        put(sample, is_nested ? "}" : "");
    }
    put(sample, PICK(sample, "}}", "},\n}\n", "}} // end"));
}

static inline char *sample_config(uint64_t seed, bool is_toml)
{
    Sample sample = {.seed = seed, .is_toml = is_toml};
    sample.eol = PICK(&sample, "\n", "\r\n");
    buf_add_text(&sample.text, PICK(&sample, "", "", "\xef\xbb\xbf"));
    if (is_toml)
        put_toml(&sample);
    else
        put_json(&sample);
    return buf_take(&sample.text);
}
