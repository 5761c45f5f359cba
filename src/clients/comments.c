#include "clients/comments.h"

#include "base/alloc.h"
#include "base/text.h"
#include "clients/edit.h"
#include "clients/leftovers.h"
#include "clients/save.h"
#include "clients/stencil.h"

typedef struct {
    StrList from;
    StrList to;
    StrList used; /* those of `to` that have taken a place */
} Swaps;

static void swaps_free(Swaps *swaps)
{
    strlist_free(&swaps->from);
    strlist_free(&swaps->to);
    strlist_free(&swaps->used);
}

/* The text has been parsed, so the string is closed. */
static size_t skip_string(const Doc *doc, size_t at)
{
    const char *text = doc->text.data;
    const char quotes[] = {text[at], text[at], text[at], '\0'};
    size_t size = doc->is_toml && text_starts_with(text + at, quotes) ? 3 : 1;
    for (at += size; at < doc->text.size && strncmp(text + at, quotes, size) != 0; at++)
        at += quotes[0] == '"' && text[at] == '\\';
    return at >= doc->text.size ? at : at + (size == 3 ? strspn(text + at, quotes) : 1);
}

/* The longest goes first, since a URL may hold a password. */
static void swap_within(Swaps *swaps, size_t at, size_t end, Splices *edits)
{
    while (at < end) {
        size_t size = 0;
        const char *to = NULL;
        for (size_t i = 0; i < swaps->from.count; i++) {
            const char *from = swaps->from.items[i];
            if (text_starts_with(edits->doc->text.data + at, from) && strlen(from) > size &&
                strlen(from) <= end - at) {
                size = strlen(from);
                to = swaps->to.items[i];
            }
        }
        if (to)
            buf_add_text(splices_add(edits, at, at + size, NULL), to);
        if (to && !strlist_has(&swaps->used, to))
            strlist_add(&swaps->used, to);
        at += size ?: 1;
    }
}

static bool swap(ClientConfig *config, size_t entry, Swaps *swaps)
{
    const Doc *doc = &config->layout->doc;
    AUTO_SPLICES Splices edits = {doc};
    for (size_t at = 0; swaps->from.count > 0 && at < doc->text.size;) {
        size_t end = doc_skip_comment(doc, at);
        char first = doc->text.data[at];
        if (end > at)
            swap_within(swaps, at + 1, end, &edits);
        at = end > at ? end : first == '"' || first == '\'' ? skip_string(doc, at) : at + 1;
    }
    const ClientEntry *it = &config->entries[entry];
    AUTO(client_config_free) ClientConfig after = {0};
    Error ignored;
    if (edits.count == 0 ||
        splices_apply(&edits, config, entry, &it->command, &it->env, &after, &ignored) < 0)
        return false;
    config_become(config, &after);
    return true;
}

static char *mark_of(const char *name)
{
    return xasprintf("[stored as %s]", name);
}

static bool could_end_a_comment(const char *token)
{
    return strpbrk(token, "\r\n") || strstr(token, "*/");
}

void comments_hide(ClientConfig *config, size_t entry, const StrList *tokens, json_t *names)
{
    AUTO(swaps_free) Swaps swaps = {0};
    for (size_t i = 0; i + 1 < tokens->count; i += 2) {
        const char *token = tokens->items[i + 1];
        if (strlen(token) < TOKEN_DISTINCT_BYTES || could_end_a_comment(token))
            continue;
        strlist_add(&swaps.from, token);
        strlist_take(&swaps.to, mark_of(tokens->items[i]));
    }
    if (!swap(config, entry, &swaps))
        return;
    for (size_t i = 0; i + 1 < tokens->count; i += 2) {
        AUTO_FREE char *mark = mark_of(tokens->items[i]);
        if (strlist_has(&swaps.used, mark))
            json_array_append_new(names, json_string(tokens->items[i]));
    }
}

void comments_reveal(ClientConfig *config, size_t entry, const json_t *names, StrList *tokens)
{
    AUTO(swaps_free) Swaps swaps = {0};
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        AUTO_BUF Buf token = {0};
        Error ignored;
        if (!name || stencil_token(name, tokens, &token, &ignored) < 0 ||
            could_end_a_comment(buf_span(&token).data))
            continue;
        strlist_take(&swaps.from, mark_of(name));
        strlist_add(&swaps.to, buf_span(&token).data);
    }
    (void)swap(config, entry, &swaps);
}
