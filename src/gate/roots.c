#include "gate/roots.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/path.h"
#include "gate/roots_filter.h"
#include "gate/roots_query.h"
#include "gate/roots_uri.h"

typedef struct {
    GuardSetup setup;
    StrList folders;
    StrList mounted;
    RootsQuery *query; /* NULL without --roots */
    bool has_noticed;
} Roots;

static void *create(const GuardSetup *setup)
{
    Roots *roots = NEW(Roots);
    roots->setup = *setup;
    strlist_add_all(&roots->folders, setup->setup->folders.items);
    strlist_add_all(&roots->mounted, setup->setup->mounted.items);
    if (setup->setup->rules.roots != ROOTS_NONE)
        roots->query = roots_query_new(setup, &roots->folders);
    return roots;
}

static void destroy(void *self)
{
    Roots *roots = self;
    roots_query_free(roots->query);
    strlist_free(&roots->folders);
    strlist_free(&roots->mounted);
    free(roots);
}

static bool is_mounted(const Roots *roots, const char *uri)
{
    AUTO_FREE char *path = roots_uri_read(span_of(uri));
    for (size_t i = 0; path && i < roots->mounted.count; i++)
        if (path_beneath(roots->mounted.items[i], path))
            return true;
    return false;
}

/* A root in a mounted folder is dropped too, but the server is told of the mount in its place. */
static const char *first_ungranted(const Roots *roots, const StrList *dropped)
{
    STRLIST_FOREACH (uri, dropped)
        if (!is_mounted(roots, uri))
            return uri;
    return NULL;
}

static void filter(Roots *roots, Span result, Edits *edits)
{
    AUTO_STRLIST StrList dropped = {0};
    roots_filter(&roots->folders, result, edits, &dropped);
    if (roots->query)
        roots_query_compare(roots->query, result);
    const char *ungranted = first_ungranted(roots, &dropped);
    if (roots->query || !ungranted || MOVE_VALUE(roots->has_noticed, true))
        return;
    Error note;
    error_record(&note, -EPERM,
                 "the server was not told of the client's root %.300s, which is not granted",
                 ungranted);
    error_advise(&note, "To let it read the client's roots, add: --roots read");
    roots->setup.host->report_notice(&note);
}

/* Only the server knows which of these answers roots/list, so their shape decides. */
static void judge_request(void *self, const Passage *passage, const Message *request,
                          Verdict *verdict)
{
    Roots *roots = self;
    if (passage->from_server)
        return;
    if (roots->query)
        roots_query_judge(roots->query, passage, request, verdict);
    Span answers = jspan_member(request->params, "inputResponses");
    Span key;
    Span answer;
    for (size_t position = 0; jspan_next_member(answers, &position, &key, &answer);)
        if (jspan_member(answer, "roots").data)
            filter(roots, answer, &verdict->edits);
}

/* The client's own words may name a path. */
static void replace_failure(const Roots *roots, const Message *response, Verdict *verdict)
{
    verdict->answer_is_error = roots->folders.count == 0;
    if (!verdict->answer_is_error) {
        roots_put_folders(&roots->folders, &verdict->answer);
        return;
    }
    int64_t code = 0;
    if (!jspan_integer(jspan_member(response->body, "code"), &code) || code != (int32_t)code)
        code = RPC_INTERNAL_ERROR;
    message_put_own_error(&verdict->answer, (int)code, "the client has named no roots.");
}

static void judge_response(void *self, const Passage *passage, const Message *response,
                           Verdict *verdict)
{
    if (!passage->from_server)
        return;
    /* A client may also hand them over as a task's result, or read a method more loosely. */
    if (!message_is(&passage->request, "roots/list") && !jspan_member(response->body, "roots").data)
        return;
    if (response->is_error || jspan_kind(response->body) != JSPAN_OBJECT)
        replace_failure(self, response, verdict);
    else
        filter(self, response->body, &verdict->edits);
}

static void end(void *self, const Passage *passage, const Message *response)
{
    (void)response;
    const Roots *roots = self;
    if (roots->query && !passage->from_server)
        roots_query_end(roots->query, passage);
}

static void judge_notification(void *self, bool from_server, const Message *notification,
                               Verdict *verdict)
{
    (void)verdict;
    const Roots *roots = self;
    if (roots->query && !from_server)
        roots_query_notify(roots->query, notification);
}

static uint64_t advance(void *self)
{
    const Roots *roots = self;
    return roots->query ? roots_query_advance(roots->query) : UINT64_MAX;
}

const Guard ROOTS_GUARD = {
    .create = create,
    .free = destroy,
    .judge_request = judge_request,
    .judge_response = judge_response,
    .end = end,
    .judge_notification = judge_notification,
    .advance = advance,
};
