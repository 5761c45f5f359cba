#include "gate/skim.h"

#include "base/jspan.h"
#include "wire/report.h"

static void token_add(SkimToken *token, char byte)
{
    if (token->size < sizeof(token->bytes))
        token->bytes[token->size] = byte;
    token->size++;
}

/* The token as JSON, or an absent span. */
static Span token_value(const SkimToken *token)
{
    Span value;
    Error ignored;
    if (token->size > sizeof(token->bytes) ||
        jspan_check((Span){token->bytes, token->size}, &value, &ignored) < 0)
        return (Span){0};
    return value;
}

static bool token_is(const SkimToken *token, const char *spelling)
{
    return token->size == strlen(spelling) && memcmp(token->bytes, spelling, token->size) == 0;
}

static void end_member(Skim *skim)
{
    __auto_type message = &skim->message;
    if (token_is(&message->key, "\"id\"") && !MOVE_VALUE(message->has_id, true))
        message->id = message->value;
    else if (token_is(&message->key, "\"method\"") && !MOVE_VALUE(message->has_method, true))
        message->method = message->value;
    else if (token_is(&message->key, "\"result\"") || token_is(&message->key, "\"error\""))
        message->has_body = true;
    else if (token_is(&message->key, "\"jsonrpc\""))
        message->has_version = true;
    message->key.size = message->value.size = 0;
    message->in_value = false;
}

static void end_message(Skim *skim)
{
    end_member(skim);
    __auto_type seen = &skim->message;
    Span id = token_value(&seen->id);
    Span method = token_value(&seen->method);
    Message message = {
        .kind = message_kind(seen->has_id, seen->has_method, seen->has_body),
        .has_version = seen->has_version,
        .unreadable = true,
    };
    if (jspan_kind(id) == JSPAN_STRING || jspan_kind(id) == JSPAN_NUMBER)
        message.id = id;
    if (jspan_kind(method) == JSPAN_STRING)
        message.method = method;
    skim->found(skim->context, &message);
    memset(seen, 0, sizeof(*seen));
    skim->stopped = ++skim->found_count == MCP_MAX_PENDING;
}

static void keep(Skim *skim, char byte)
{
    if (skim->depth == skim->message_depth)
        token_add(skim->message.in_value ? &skim->message.value : &skim->message.key, byte);
}

/* Anything unexpected stops the search, so that a log line which quotes a message is not one. */
static void step_between_messages(Skim *skim, char byte)
{
    if (byte == '{') {
        skim->message_depth = ++skim->depth;
        skim->message.open = true;
    } else if (byte == '[' && skim->depth == 0) {
        skim->depth++;
    } else if (byte != ',' || skim->depth == 0) {
        skim->stopped = true;
    }
}

static void step_in_message(Skim *skim, char byte)
{
    bool at_top = skim->depth == skim->message_depth;
    if (byte == '{' || byte == '[') {
        skim->depth++;
    } else if (byte == '}' || byte == ']') {
        skim->depth--;
        if (at_top)
            end_message(skim);
    } else if (at_top && byte == ':') {
        skim->message.in_value = true;
    } else if (at_top && byte == ',') {
        end_member(skim);
    } else {
        skim->in_string = byte == '"';
        keep(skim, byte);
    }
}

void skim_feed(Skim *skim, Span bytes)
{
    for (size_t i = 0; i < bytes.size && !skim->stopped; i++) {
        char byte = bytes.data[i];
        if (skim->in_string) {
            keep(skim, byte);
            skim->in_string = skim->escaped || byte != '"';
            skim->escaped = !skim->escaped && byte == '\\';
        } else if (byte == ' ' || byte == '\t' || byte == '\r') {
            continue;
        } else if (skim->message.open) {
            step_in_message(skim, byte);
        } else {
            step_between_messages(skim, byte);
        }
    }
}

void skim_end(Skim *skim)
{
    if (skim->message.open)
        end_message(skim);
}
