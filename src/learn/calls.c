/* The calls in flight, and what their arguments and results tell. */
#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/text.h"
#include "learn/state.h"
#include "policy/permits.h"
#include "wire/egress.h"

enum {
    MAX_NAME_BYTES = 256,
    MAX_ARGUMENTS = 64,
    MAX_CALL_BYTES = 4 * GRANT_MAX_ARGUMENT_BYTES,
    MAX_KNOWN_IDS = 100 * 1000,
};

static char *key_of(Span number)
{
    return xasprintf("%" PRIu64, entry_number(number));
}

OpenCall *lesson_find_call(const Lesson *lesson, Span number)
{
    AUTO_FREE char *key = key_of(number);
    return ordered_get(&lesson->calls, key);
}

static void free_call(void *value)
{
    OpenCall *call = value;
    if (call)
        strlist_free(&call->arguments);
    free(call);
}

void lesson_forget_calls(Lesson *lesson)
{
    ordered_free(&lesson->calls, free_call);
    ordered_free(&lesson->known_ids, NULL);
}

static bool fits_in_braces(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-.$", *at))
            return false;
    return name[0] && strlen(name) <= MAX_NAME_BYTES && !text_ends_with(name, ".");
}

/* The gate refuses a call with a key that differs only by case from one that a rule names. */
static bool has_twin(const StrList *keys, const char *name)
{
    STRLIST_FOREACH (key, keys)
        if (strcasecmp(key, name) == 0 && strcmp(key, name) != 0)
            return true;
    return false;
}

/* As the gate spells it for the net broker. */
static char *spell_value(Span value)
{
    JspanKind kind = jspan_kind(value);
    if (value.size > MAX_CALL_BYTES)
        return NULL;
    return kind == JSPAN_NUMBER || kind == JSPAN_BOOLEAN ? xstrndup(value.data, value.size)
                                                         : learn_text(value);
}

static void read_arguments(Span object, OpenCall *call)
{
    AUTO_STRLIST StrList keys = {0};
    Span values[MAX_ARGUMENTS] = {0};
    Span key, value;
    for (size_t at = 0;
         keys.count < MAX_ARGUMENTS && jspan_next_member(object, &at, &key, &value);) {
        values[keys.count] = value;
        strlist_take(&keys, learn_text(key) ?: xstrdup(""));
    }
    size_t bytes = 0;
    for (size_t i = 0; i < keys.count; i++) {
        const char *name = keys.items[i];
        AUTO_FREE char *text = spell_value(values[i]);
        if (!text || !fits_in_braces(name) || has_twin(&keys, name) ||
            (call->is_unreadable && strstr(text, "[redacted")))
            continue;
        size_t size = strlen(name) + 1 + strlen(text);
        if (size > GRANT_MAX_ARGUMENT_BYTES || bytes + size > MAX_CALL_BYTES)
            continue;
        bytes += size;
        strlist_take(&call->arguments, xasprintf("%s=%s", name, text));
    }
}

static Actor *actor_for(Lesson *lesson, const char *name)
{
    /* As a key, a tool named "*" would offer all the others. */
    if (!name || !name[0] || strlen(name) > MAX_NAME_BYTES || strcmp(name, "*") == 0)
        return NULL;
    Actor *actor = ordered_get(&lesson->tools, name);
    const BaseTool *base = baseline_tool(&lesson->base, name);
    if (actor || !base || ordered_count(&lesson->tools) == LEARN_MAX_TOOLS)
        return actor;
    actor = NEW(Actor);
    actor->name = xstrdup(name);
    actor->base = base;
    ordered_add(&lesson->tools, name, actor);
    return actor;
}

/* Clients ask for the lists on their own, so only other requests show a need. */
static bool take_permit(Lesson *lesson, const char *method)
{
    Permit permit = method ? permits_needed_by(span_of(method)) : PERMIT_NONE;
    if ((permit != PERMIT_RESOURCES && permit != PERMIT_PROMPTS) || text_ends_with(method, "/list"))
        return false;
    if (!strlist_has(&lesson->permits, permits_word(permit)))
        strlist_add(&lesson->permits, permits_word(permit));
    return true;
}

static void take_denied(Lesson *lesson, const Entry *entry)
{
    AUTO_FREE char *name = learn_text(entry->tool) ?: learn_text(entry->method);
    AUTO_FREE char *reason = learn_text(entry->reason);
    AUTO_FREE char *text = xasprintf("%.100s: %.200s", name ?: "a call", reason ?: "refused");
    lesson_add_denial(lesson, &lesson->outside, "tools", text, MARK_BIT(MARK_FORBIDDEN));
}

void lesson_take_call(Lesson *lesson, const Entry *entry)
{
    if (entry->denied) {
        take_denied(lesson, entry);
        return;
    }
    if (jspan_is_string(entry->from, "server"))
        return;
    AUTO_FREE char *method = learn_text(entry->method);
    AUTO_FREE char *name = learn_text(entry->tool);
    AUTO_FREE char *key = key_of(entry->call);
    Actor *actor = &lesson->outside;
    if (jspan_is_string(entry->method, "tools/call")) {
        actor = actor_for(lesson, name);
        if (!actor) {
            lesson->unnamed_calls++;
            return;
        }
    } else if (!take_permit(lesson, method)) {
        return;
    }
    if (ordered_get(&lesson->calls, key) || ordered_count(&lesson->calls) == LEARN_MAX_OPEN)
        return;
    OpenCall *call = NEW(OpenCall);
    ordered_add(&lesson->calls, key, call);
    call->actor = actor;
    call->is_unreadable = jspan_is_true(entry->redacted) || jspan_is_true(entry->hashed);
    if (actor->name && !jspan_is_true(entry->hashed))
        read_arguments(entry->arguments, call);
    /* The record has no line for a look at a file's size or times. */
    STRLIST_FOREACH (argument, &call->arguments)
        folders_mention(&lesson->folders, strchr(argument, '=') + 1);
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '-';
}

static void take_ids(Lesson *lesson, Span text)
{
    for (size_t at = 0; at < text.size && ordered_count(&lesson->known_ids) < MAX_KNOWN_IDS;) {
        Span word = {text.data + at, 0};
        while (at + word.size < text.size && is_word_byte(word.data[word.size]))
            word.size++;
        /* The letter of an escape, such as \n, is no part of the next word. */
        at += word.size ?: text.data[at] == '\\' ? 2 : 1;
        if (!pattern_is_id(word))
            continue;
        AUTO_FREE char *id = xstrndup(word.data, word.size);
        if (!ordered_get(&lesson->known_ids, id))
            ordered_add(&lesson->known_ids, id, lesson);
    }
}

void lesson_take_result(Lesson *lesson, const Entry *entry)
{
    AUTO_FREE char *key = key_of(entry->call);
    OpenCall *call = ordered_take(&lesson->calls, key);
    if (call && call->has_sent && !jspan_is_true(entry->hashed))
        take_ids(lesson, entry->result);
    free_call(call);
}
