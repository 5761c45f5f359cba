#include "gate/tags.h"

#include "base/jspan.h"

#define TAG_START "fw"

enum {
    MAX_TAG_DIGITS = 9
};

typedef struct {
    Buf *out;
    const char *copied; /* how far the text has been copied */
    bool adds;
    uint32_t number;
} Edit;

/* The size of the tag after the opening quote, or 0. */
static size_t tag_size(Span value, uint32_t *ret_number)
{
    size_t start = strlen("\"" TAG_START);
    if (value.size < start || memcmp(value.data, "\"" TAG_START, start) != 0)
        return 0;
    /* The closing quote ends this loop at the latest. */
    size_t end = start;
    uint32_t number = 0;
    while (end < start + MAX_TAG_DIGITS && value.data[end] >= '0' && value.data[end] <= '9')
        number = number * 10 + (uint32_t)(value.data[end++] - '0');
    if (end == start || value.data[end] != '.')
        return 0;
    *ret_number = number;
    return end;
}

bool tag_read(Span value, uint32_t *ret_number)
{
    return tag_size(value, ret_number) > 0;
}

static void edit_string(Edit *edit, Span value)
{
    if (jspan_kind(value) != JSPAN_STRING)
        return;
    buf_add(edit->out, edit->copied, (size_t)(value.data + 1 - edit->copied));
    edit->copied = value.data + 1;
    if (edit->adds)
        buf_printf(edit->out, TAG_START "%u.", edit->number);
    else
        edit->copied += tag_size(value, &edit->number);
}

static void edit_task(Edit *edit, Span task)
{
    edit_string(edit, jspan_member(task, "taskId"));
}

static void edit_member(Edit *edit, unsigned what, Span key, Span value)
{
    bool tasks = what & TAG_TASKS;
    if (jspan_is_string(key, "_meta")) {
        edit_task(edit, jspan_member(value, "io.modelcontextprotocol/related-task"));
    } else if ((tasks && jspan_is_string(key, "taskId")) ||
               ((what & TAG_STATE) && jspan_is_string(key, "requestState"))) {
        edit_string(edit, value);
    } else if (tasks && jspan_is_string(key, "task")) {
        edit_task(edit, value);
    } else if (tasks && jspan_is_string(key, "tasks")) {
        Span task;
        for (size_t position = 0; jspan_next_item(value, &position, &task);)
            edit_task(edit, task);
    }
}

static void edit_message(Edit edit, const Message *message, unsigned what)
{
    Span body = message->kind == MESSAGE_RESPONSE ? message->body : message->params;
    Span key;
    Span value;
    edit.copied = message->text.data;
    for (size_t position = 0; jspan_next_member(body, &position, &key, &value);)
        edit_member(&edit, what, key, value);
    buf_add(edit.out, edit.copied, (size_t)(message->text.data + message->text.size - edit.copied));
}

void tags_add(Buf *out, const Message *message, unsigned what, uint32_t number)
{
    edit_message((Edit){.out = out, .adds = true, .number = number}, message, what);
}

void tags_remove(Buf *out, const Message *message, unsigned what)
{
    edit_message((Edit){.out = out}, message, what);
}
