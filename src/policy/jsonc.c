#include "policy/jsonc.h"

#include <errno.h>
#include <jansson.h>

#include "base/jspan.h"
#include "base/text.h"

/* Each of these takes text that ends in its only NUL, and returns where to go on. */

static char *skip_string(char *at)
{
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        if (*at == '\\' && at[1])
            at++;
    return *at ? at + 1 : at;
}

static char *blank(char *at, const char *end)
{
    for (; at < end; at++)
        if (*at != '\n')
            *at = ' ';
    return at;
}

/* A comment that is never closed stays, for the parser to refuse. */
static void blank_extras(char *at)
{
    char *comma = NULL; /* the last token, if it was a comma after a value */
    bool after_value = false;
    while (*at) {
        if (at[0] == '/' && at[1] == '/') {
            at = blank(at, strchrnul(at, '\n'));
        } else if (at[0] == '/' && at[1] == '*') {
            const char *close = strstr(at + 2, "*/");
            if (!close)
                return;
            at = blank(at, close + 2);
        } else if (strchr(" \t\r\n", *at)) {
            at++;
        } else {
            if (comma && (*at == ']' || *at == '}'))
                *comma = ' ';
            comma = *at == ',' && after_value ? at : NULL;
            after_value = !strchr("[{,:", *at);
            at = *at == '"' ? skip_string(at) : at + 1;
        }
    }
}

void jsonc_blank(char *text)
{
    /* An editor shows a lone CR as a line end, so it must end a comment here too. */
    for (char *at = text; (at = strchr(at, '\r')); at++)
        if (at[1] != '\n')
            *at = '\n';
    blank_extras(text);
}

static int check_syntax(Span json, Error *err)
{
    json_error_t failure;
    json_t *value =
        json_loadb(json.data, json.size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &failure);
    if (value) {
        json_decref(value);
        return 0;
    }
    if (json_error_code(&failure) == json_error_duplicate_key) {
        error_record(err, -EBADMSG, "line %d: %s", failure.line, failure.text);
        return error_fix(err, -EBADMSG, "Write each key once, with all of its values.");
    }
    /* The text near the fault is left out, since it may be a secret. */
    char *near = strstr(failure.text, " near '");
    if (near)
        *near = '\0';
    if (json_error_code(&failure) == json_error_null_character)
        strcpy(failure.text, "a string holds \\u0000");
    error_record(err, -EBADMSG, "line %d, column %d: %s", failure.line, failure.column,
                 failure.text);
    if (json_error_code(&failure) == json_error_invalid_utf8)
        return error_fix(err, -EBADMSG, "Save the file as UTF-8.");
    return error_fix(err, -EBADMSG,
                     "Look there and just before for a missing comma, bracket or straight double "
                     "quote, or a comment that is not closed.");
}

int jsonc_read(Span text, Buf *json, Span *ret_value, Error *err)
{
    static const char BOM[] = "\xef\xbb\xbf";
    buf_add_span(json, text);
    if (strlen(json->data) < json->size) {
        error_record(err, -EBADMSG, "line 1: the file is in UTF-16, or is not text");
        return error_fix(err, -EBADMSG, "Save the file as UTF-8.");
    }
    if (text_starts_with(json->data, BOM))
        buf_consume(json, strlen(BOM));
    jsonc_blank(json->data);

    if (json->data[strspn(json->data, " \t\r\n")] == '\0') {
        error_record(err, -EBADMSG, "line 1: the file is empty");
        return error_fix(err, -EBADMSG, "Write at least: {}");
    }
    int r = check_syntax(buf_span(json), err);
    if (r < 0)
        return r;
    r = jspan_check(buf_span(json), ret_value, err);
    return r < 0 ? error_wrap(err, r, "line 1") : 0;
}

char *jsonc_text(Span value)
{
    Buf text = {0};
    if (jspan_kind(value) == JSPAN_STRING)
        jspan_decode(value, &text);
    else
        buf_add_span(&text, value);
    return buf_take(&text);
}

int jsonc_check_version(Span value, int newest, Error *err)
{
    int64_t version = 1;
    if (value.data && (!jspan_integer(value, &version) || version < 1)) {
        error_record(err, -EINVAL, "\"version\" must be a whole number from 1");
        return error_fix(err, -EINVAL, "Write it in this form: \"version\": 1");
    }
    if (version <= newest)
        return 0;
    error_record(err, -ENOTSUP, "the file has version %lld, and this fourwalls reads version %d",
                 (long long)version, newest);
    return error_fix(err, -ENOTSUP, "Upgrade fourwalls.");
}
