#include "clients/stencil.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/text.h"
#include "clients/doc.h"
#include "secret/store.h"

/*
 * In a shape, "." is a byte as it is and "s" a short escape. "x", "u" and "U" are escapes with
 * digits, and each digit follows as "h", or "H" for a capital. All else stands for itself: the
 * white space that TOML drops.
 */

static void shape_add(Buf *shape, Span raw, size_t decoded_bytes)
{
    if (decoded_bytes == 0) {
        buf_add_span(shape, raw);
    } else if (raw.size <= 2) {
        buf_add_byte(shape, raw.size == 1 ? '.' : 's');
    } else {
        bool has_small = false;
        bool has_capital = false;
        for (size_t i = 2; i < raw.size; i++) {
            has_small |= raw.data[i] >= 'a' && raw.data[i] <= 'f';
            has_capital |= raw.data[i] >= 'A' && raw.data[i] <= 'F';
        }
        buf_add_byte(shape, raw.data[1]);
        for (size_t i = 2; i < raw.size; i++) {
            bool is_capital = has_small ? raw.data[i] >= 'A' && raw.data[i] <= 'F' : has_capital;
            buf_add_byte(shape, is_capital ? 'H' : 'h');
        }
    }
}

/* Writes the escape at the start of `shape`, and returns the rest of that. */
static const char *spell_point(const char *shape, uint32_t point, Buf *out)
{
    char form = *shape++;
    uint32_t past = point - 0x10000;
    AUTO_FREE char *digits =
        form == 'u' && point > 0xffff
            ? xasprintf("%04x\\u%04x", 0xd800 + (past >> 10), 0xdc00 + (past & 0x3ff))
            : xasprintf("%0*x",
                        form == 'x'   ? 2
                        : form == 'u' ? 4
                                      : 8,
                        point);
    buf_printf(out, "\\%c", form);
    for (const char *at = digits; *at; at++) {
        buf_add_byte(out, *shape == 'H' && *at >= 'a' && *at <= 'f' ? *at - 'a' + 'A' : *at);
        shape += *shape == 'h' || *shape == 'H';
    }
    return shape;
}

static void spell(const char *shape, const char *token, Buf *out)
{
    while (*shape && *token) {
        uint32_t point = 0;
        size_t size = strchr("xuU", *shape) ? utf8_decode(span_of(token), &point) : 0;
        if (size > 0) {
            shape = spell_point(shape, point, out);
            token += size;
        } else if (*shape == 's' && doc_escape_letter(*token)) {
            buf_printf(out, "\\%c", doc_escape_letter(*token++));
            shape++;
        } else {
            buf_add_byte(out, strchr("\\ \t\r\n", *shape) ? *shape : *token++);
            shape++;
        }
    }
    buf_add_text(out, token);
}

/* How many bytes at the start of `text` spell `token`; 0 if they do not. */
static size_t match(Span text, bool has_escapes, const char *token, Buf *shape)
{
    if (text.data[0] != token[0] && text.data[0] != '\\')
        return 0;
    AUTO_BUF Buf step = {0};
    size_t at = 0;
    while (*token) {
        Span rest = {text.data + at, text.size - at};
        buf_add_text(&step, "");
        buf_truncate(&step, 0);
        size_t size = 0;
        if (rest.size > 0 && rest.data[0] == '\r' && *token == '\r')
            buf_add_byte(&step, rest.data[size++]);
        else if (rest.size > 0)
            size = doc_string_step(rest, has_escapes, &step);
        if (size == 0 || strncmp(step.data, token, step.size) != 0)
            return 0;
        shape_add(shape, (Span){rest.data, size}, step.size);
        token += step.size;
        at += size;
    }
    return at;
}

/* The hole for the longest token at the start of `text`, or NULL. */
static json_t *hole_at(Span text, bool has_escapes, const StrList *tokens, size_t *ret_size)
{
    json_t *hole = NULL;
    *ret_size = 0;
    for (size_t i = 0; i + 1 < tokens->count; i += 2) {
        AUTO_BUF Buf shape = {0};
        size_t size = match(text, has_escapes, tokens->items[i + 1], &shape);
        if (size <= *ret_size)
            continue;
        *ret_size = size;
        while (shape.size > 0 && shape.data[shape.size - 1] == '.')
            buf_truncate(&shape, shape.size - 1);
        json_decref(hole);
        hole = json_pack("{s:s, s:s*}", "token", tokens->items[i], "shape",
                         shape.size > 0 ? shape.data : NULL);
    }
    return hole;
}

void stencil_add(json_t *stencil, Span text, bool has_escapes, const StrList *tokens)
{
    AUTO_BUF Buf ignored = {0};
    size_t done = 0;
    for (size_t at = 0; at < text.size;) {
        Span rest = {text.data + at, text.size - at};
        size_t size = 0;
        json_t *hole = hole_at(rest, has_escapes, tokens, &size);
        if (!hole) {
            at += doc_string_step(rest, has_escapes, &ignored) ?: 1;
            continue;
        }
        if (at > done)
            json_array_append_new(stencil, json_stringn_nocheck(text.data + done, at - done));
        json_array_append_new(stencil, hole);
        done = at += size;
    }
    if (text.size > done)
        json_array_append_new(stencil, json_stringn_nocheck(text.data + done, text.size - done));
}

json_t *stencil_of(const char *value, const StrList *tokens)
{
    json_t *stencil = json_array();
    stencil_add(stencil, span_of(value), false, tokens);
    return stencil;
}

int stencil_token(const char *name, StrList *tokens, Buf *out, Error *err)
{
    for (size_t i = 0; i + 1 < tokens->count; i += 2)
        if (strcmp(tokens->items[i], name) == 0) {
            buf_add_text(out, tokens->items[i + 1]);
            return 0;
        }
    AUTO_BUF Buf value = {0};
    int r = secret_store_get(name, &value, err);
    if (r < 0)
        return r;
    if (r == 0) {
        AUTO_FREE char *word = text_shell_word(name);
        error_record(err, -ENOENT, "its token %s is not in the secret store", name);
        return error_fix(err, -ENOENT, "Store it, then unwrap again: fourwalls secret set %s",
                         word);
    }
    strlist_add(tokens, name);
    strlist_add(tokens, buf_span(&value).data);
    buf_add_span(out, buf_span(&value));
    return 0;
}

int stencil_fill(const json_t *stencil, StrList *tokens, Buf *out, Error *err)
{
    buf_add_text(out, "");
    for (size_t i = 0; i < json_array_size(stencil); i++) {
        const json_t *piece = json_array_get(stencil, i);
        const char *name = json_string_value(json_object_get(piece, "token"));
        AUTO_BUF Buf token = {0};
        int r = name ? stencil_token(name, tokens, &token, err) : 0;
        if (r < 0)
            return r;
        if (name)
            spell(json_string_value(json_object_get(piece, "shape")) ?: "", token.data, out);
        else
            buf_add_text(out, json_string_value(piece) ?: "");
    }
    return 0;
}
