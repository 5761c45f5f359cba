#include "audit/display.h"

#include "base/jspan.h"
#include "base/text.h"

enum {
    SHOWN_BYTES = 200, /* of each field */
    MAX_FIELDS = 9,
};

/* Shown between `before` and `after`, if the entry has it. */
typedef struct {
    const char *before;
    const char *key;
    const char *after;
    void (*display)(Span value, Buf *out); /* NULL for display_value() */
} Field;

void display_text(Span text, Buf *out)
{
    Span shown = text;
    if (text.size > SHOWN_BYTES)
        shown.size = utf8_whole_prefix((Span){text.data, SHOWN_BYTES});
    text_escape(out, shown, TEXT_ONE_LINE);
    if (shown.size < text.size)
        buf_printf(out, "... (%zu bytes)", text.size);
}

void display_value(Span value, Buf *out)
{
    AUTO_BUF Buf text = {0};
    jspan_decode(value, &text);
    display_text(jspan_kind(value) == JSPAN_STRING ? buf_span(&text) : value, out);
}

void display_name(Span start, Buf *out)
{
    display_value(jspan_member(start, "name"), out);
    Span principal = jspan_member(start, "principal");
    if (principal.data) {
        buf_add_text(out, " for ");
        display_value(principal, out);
    }
}

void display_json_principal(Span start, Buf *out)
{
    Span principal = jspan_member(start, "principal");
    if (principal.data) {
        buf_add_text(out, ",\"principal\":");
        jspan_compact(out, principal);
    }
}

void display_command(Span words, Buf *out)
{
    AUTO_BUF Buf command = {0};
    Span word;
    for (size_t position = 0; jspan_next_item(words, &position, &word);) {
        AUTO_BUF Buf text = {0};
        jspan_decode(word, &text);
        AUTO_FREE char *quoted = text_shell_word(text.data);
        buf_printf(&command, "%s%s", command.size > 0 ? " " : "", quoted);
    }
    display_text(buf_span(&command), out);
}

void display_calls(Span calls, Buf *out)
{
    Span call;
    size_t position = 0;
    if (!jspan_next_item(calls, &position, &call))
        return;
    buf_add_text(out, " #");
    display_text((Span){calls.data + 1, calls.size - 2}, out);
}

static void display_secrets(Span names, Buf *out)
{
    Span name;
    const char *before = " with ";
    for (size_t position = 0; jspan_next_item(names, &position, &name); before = ", ") {
        buf_add_text(out, before);
        display_value(name, out);
    }
}

static void display_keep(Span folders, Buf *out)
{
    Span folder;
    size_t position = 0;
    if (!jspan_next_item(folders, &position, &folder))
        return;
    buf_add_text(out, "; to save it, --keep each of ");
    display_value(folders, out);
}

static void display_size(Span bytes, Buf *out)
{
    AUTO_FREE char *size = text_rough_size(entry_number(bytes));
    buf_add_text(out, size);
}

void display_hashed(Span body, Buf *out)
{
    buf_add_byte(out, '[');
    display_size(jspan_member(body, "bytes"), out);
    buf_add_text(out, " not kept, SHA-256 ");
    display_value(jspan_member(body, "sha256"), out);
    buf_add_byte(out, ']');
}

/* Of a tool's result that is one text, the text. */
static void display_result(Span result, Buf *out)
{
    Span content = jspan_member(result, "content");
    Span part = {0}, second;
    size_t position = 0;
    bool is_one =
        jspan_next_item(content, &position, &part) && !jspan_next_item(content, &position, &second);
    Span text = jspan_member(part, "text");
    display_value(is_one && text.data ? text : result, out);
}

static void display_method(Span method, Buf *out)
{
    if (jspan_is_string(method, "tools/call"))
        return;
    buf_add_byte(out, ' ');
    display_value(method, out);
}

static const Field LAYOUTS[ENTRY_ERASED + 1][MAX_FIELDS] = {
    [ENTRY_UNKNOWN] = {{" ", "event", " (see --json)"}},
    [ENTRY_START] = {{" ", "session", ""},
                     {" ", "name", ""},
                     {" for ", "principal", ""},
                     {" (", "isolation", ")"},
                     {": ", "command", "", display_command}},
    [ENTRY_MACHINE] = {{" ", "machine", ""}, {" from ", "from", ""}},
    [ENTRY_ROOT] = {{" ", "access", ""}, {" ", "path", ""}, {": ", "reason", ""}},
    [ENTRY_CALL] = {{" #", "call", ""},
                    {" from the ", "from", ":"},
                    {"", "method", "", display_method},
                    {" ", "tool", ""},
                    {" ", "arguments", ""},
                    {" with the answers ", "input_responses", ""},
                    {": ", "reason", ""}},
    [ENTRY_RESULT] = {{" ", "result", "", display_result}, {" ", "error", ""}},
    [ENTRY_ASK] = {{" ", "id", ""}, {" ", "tool", ""}, {" ", "arguments", ""}},
    [ENTRY_ANSWER] = {{" ", "id", ""}, {" ", "answer", ""}, {", by ", "by", ""}},
    [ENTRY_FILE] = {{" ", "op", ""}, {" ", "path", ""}, {" -> ", "to", ""}, {": ", "reason", ""}},
    [ENTRY_NET] = {{" ", "method", ""},
                   {" ", "protocol", "://"},
                   {"", "host", ""},
                   {":", "port", ""},
                   {"", "path", ""},
                   {"?", "query", ""},
                   {"", "secrets", "", display_secrets},
                   {": ", "reason", ""}},
    [ENTRY_NET_END] = {{": fetched ", "package", ""},
                       {" ", "version", ""},
                       {" from ", "registry", ""},
                       {": status ", "status", ""},
                       {", sent ", "bytes_sent", "", display_size},
                       {", received ", "bytes_received", "", display_size},
                       {": ", "error", ""}},
    [ENTRY_PIN] = {{" ", "kind", ""}, {" ", "name", ""}, {": ", "reason", ""}},
    [ENTRY_LOSS] = {{" of what looks like data: ", "paths", ""}, {"", "keep", "", display_keep}},
    [ENTRY_END] = {{" ", "reason", ""},
                   {" (status ", "status", ")"},
                   {"; CPU ", "cpu_ms", " ms"},
                   {", peak memory ", "peak_memory_bytes", "", display_size}},
    [ENTRY_SEAL] = {{" by key ", "key", " (check it with: fourwalls log verify)"}},
    [ENTRY_ERASED] = {{" the record of ", "session", ""},
                      {", which was ", "was", ""},
                      {", with ", "lines", " lines"},
                      {": ", "reason", ""}},
};

void display_details(const Entry *entry, Buf *out)
{
    const Field *fields = LAYOUTS[entry->kind];
    for (size_t i = 0; i < MAX_FIELDS && fields[i].key; i++) {
        Span value = jspan_member(entry->object, fields[i].key);
        if (!value.data)
            continue;
        buf_add_text(out, fields[i].before);
        if (jspan_is_true(entry->hashed) && jspan_kind(value) == JSPAN_OBJECT)
            display_hashed(value, out);
        else
            (fields[i].display ?: display_value)(value, out);
        buf_add_text(out, fields[i].after);
    }
}

void display_damaged(Span line, Buf *out)
{
    buf_add_text(out, "damaged line: ");
    display_text(line, out);
    buf_add_byte(out, '\n');
}
