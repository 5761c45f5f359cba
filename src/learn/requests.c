/* Whose each request was, and the rule that it needs. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/text.h"
#include "learn/state.h"

enum {
    MAX_CALLS_WEIGHED = 64,
    MAX_SECRET_HOSTS = 256,
    HTTP_SWITCHING_PROTOCOLS = 101,
};

typedef struct {
    const Entry *entry;
    NetRequest request; /* borrows `method` and `target` */
    char *method;
    char *target;
    OpenCall *calls[MAX_CALLS_WEIGHED];
    size_t call_count;
} Seen;

/* A GET that the baseline allowed by a whole host, and that may turn out to have needed that. */
typedef struct {
    char *rule;
    Marks marks;
    Actor **actors;
    size_t actor_count;
} Upgrade;

static void seen_free(Seen *seen)
{
    free(seen->method);
    free(seen->target);
}

static char *read_target(const Entry *entry)
{
    AUTO_BUF Buf target = {0};
    jspan_decode(entry->path, &target);
    Span query = jspan_member(entry->object, "query");
    if (query.size > 2) {
        buf_add_byte(&target, '?');
        jspan_decode(query, &target);
    }
    bool is_good = target.size > 0 && target.data[0] == '/' && strlen(target.data) == target.size;
    /* No rule with a path allows the second. */
    return is_good ? buf_take(&target) : xstrdup("//");
}

static bool read_request(const Lesson *lesson, const Entry *entry, Seen *seen)
{
    AUTO_FREE char *host = learn_text(entry->host);
    uint64_t port = entry_number(entry->port);
    if (!host || port == 0 || port > UINT16_MAX)
        return false;
    AUTO_FREE char *where =
        xasprintf(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, (unsigned)port);
    HostPattern pattern;
    Error ignored;
    if (host_pattern_parse(span_of(where), &pattern, &ignored) < 0 || pattern.kind != HOSTS_ONE)
        return false;
    seen->request.to = pattern.base;
    seen->request.tls = jspan_is_string(entry->protocol, "https");
    if (entry->method.size > 2) {
        seen->request.method = seen->method = learn_text(entry->method) ?: xstrdup("?");
        seen->request.target = seen->target = read_target(entry);
    }
    Span number;
    for (size_t at = 0;
         seen->call_count < MAX_CALLS_WEIGHED && jspan_next_item(entry->calls, &at, &number);) {
        seen->calls[seen->call_count] = lesson_find_call(lesson, number);
        seen->call_count += seen->calls[seen->call_count] != NULL;
    }
    return true;
}

static bool has_method(const Seen *seen, const char *method)
{
    return seen->method && strcmp(seen->method, method) == 0;
}

static bool only_reads(const Seen *seen)
{
    return has_method(seen, "GET") || has_method(seen, "HEAD") || has_method(seen, "OPTIONS");
}

static Marks marks_of(const Lesson *lesson, const Seen *seen, const OpenCall *call)
{
    const char *host = seen->request.to.host;
    Marks marks = marks_of_host(host);
    marks |= call->actor->name ? 0 : MARK_BIT(MARK_OUTSIDE);
    marks |= has_method(seen, "DELETE") ? MARK_BIT(MARK_DELETE) : 0;
    if (baseline_names_host(&lesson->base, host))
        return marks;
    STRLIST_FOREACH (argument, &call->arguments)
        if (strcasestr(strchr(argument, '='), host))
            return marks | MARK_BIT(MARK_HOST_FROM_ARGUMENT);
    return marks | (seen->method && !only_reads(seen) ? MARK_BIT(MARK_UNNAMED_WRITE) : 0);
}

/* With `whole`, only a rule for a whole host counts. */
static const char *find_in(const BaseRules *rules, const Seen *seen, const OpenCall *call,
                           bool whole)
{
    const char *found = NULL;
    for (size_t i = 0; i < rules->rules.count; i++) {
        const NetRule *rule = rules->rules.items[i];
        if (!net_rule_allows(rule, &seen->request, &call->arguments))
            continue;
        /* It leaves the most room for arguments. */
        if (!net_rule_is_narrow(rule))
            return rules->texts.items[i];
        found = found ?: rules->texts.items[i];
    }
    return whole ? NULL : found;
}

static const char *find_outer(const Lesson *lesson, const Seen *seen, const OpenCall *call,
                              bool whole)
{
    const BaseTool *tool = call->actor->base;
    const char *own = tool ? find_in(&tool->allow, seen, call, whole) : NULL;
    return own ?: find_in(&lesson->base.allow, seen, call, whole);
}

static PatternSource source_of(const Lesson *lesson, const Seen *seen, const OpenCall *call,
                               const char *outer)
{
    return (PatternSource){
        .request = &seen->request,
        .outer = outer,
        .arguments = call->actor->name ? &call->arguments : NULL,
        .known_ids = &lesson->known_ids,
        .follows_reply = call->has_sent,
        .is_redacted = jspan_is_true(seen->entry->redacted),
    };
}

/* Keeps the calls that were allowed the request and whose arguments explain the most of it. */
static void choose_calls(const Lesson *lesson, Seen *seen)
{
    if (seen->call_count < 2)
        return;
    size_t kept = 0, best = 0;
    for (size_t i = 0; i < seen->call_count; i++) {
        OpenCall *call = seen->calls[i];
        const char *outer = find_outer(lesson, seen, call, false);
        size_t score = outer != NULL;
        if (seen->method && (outer || seen->entry->denied)) {
            /* Without the outer rule, whose own segments would hide the arguments. */
            const PatternSource source = source_of(lesson, seen, call, NULL);
            AUTO_PATTERN Pattern pattern = pattern_make(&source);
            score += pattern.argument_count;
            score += (marks_of(lesson, seen, call) & MARK_BIT(MARK_HOST_FROM_ARGUMENT)) != 0;
        }
        if (score > best) {
            best = score;
            kept = 0;
        }
        if (score == best)
            seen->calls[kept++] = call;
    }
    seen->call_count = kept;
}

static Marks overlap_of(const Seen *seen)
{
    for (size_t i = 1; i < seen->call_count; i++)
        if (seen->calls[i]->actor != seen->calls[0]->actor)
            return MARK_BIT(MARK_OVERLAP);
    return 0;
}

static void free_upgrade(void *value)
{
    Upgrade *upgrade = value;
    free(upgrade->rule);
    free(upgrade->actors);
    free(upgrade);
}

void lesson_forget_requests(Lesson *lesson)
{
    ordered_free(&lesson->upgrades, free_upgrade);
}

static void await_end(Lesson *lesson, const Seen *seen, Actor *actor, Marks marks)
{
    AUTO_FREE char *key = xasprintf("%" PRIu64, entry_number(seen->entry->seq));
    AUTO_FREE char *rule = pattern_whole_host(&seen->request);
    Upgrade *upgrade = ordered_get(&lesson->upgrades, key);
    if (!upgrade && ordered_count(&lesson->upgrades) < LEARN_MAX_OPEN) {
        upgrade = NEW(Upgrade);
        upgrade->rule = xstrdup(rule);
        ordered_add(&lesson->upgrades, key, upgrade);
    }
    /* A changed record may use one number twice. */
    if (!upgrade || upgrade->actor_count == MAX_CALLS_WEIGHED || strcmp(upgrade->rule, rule) != 0)
        return;
    upgrade->marks |= marks;
    *ARRAY_PUSH(upgrade->actors, upgrade->actor_count) = actor;
}

/* A WebSocket, and a GET with a body, pass only under a rule for the whole host. */
void lesson_take_request_end(Lesson *lesson, const Entry *entry)
{
    AUTO_FREE char *key = xasprintf("%" PRIu64, entry_number(entry->net));
    Upgrade *upgrade = ordered_take(&lesson->upgrades, key);
    if (!upgrade)
        return;
    if (entry_number(jspan_member(entry->object, "status")) == HTTP_SWITCHING_PROTOCOLS ||
        entry_number(jspan_member(entry->object, "bytes_sent")) > 0)
        for (size_t i = 0; i < upgrade->actor_count; i++)
            ruleset_keep(&upgrade->actors[i]->allow, upgrade->rule,
                         upgrade->marks | MARK_BIT(MARK_WHOLE_HOST), &lesson->budget);
    free_upgrade(upgrade);
}

static bool keep_reaching(Lesson *lesson, const BaseRules *rules, const Seen *seen,
                          const OpenCall *call, Marks marks)
{
    bool is_unreadable = call->is_unreadable || jspan_is_true(seen->entry->redacted) ||
                         (seen->target && strstr(seen->target, "=REDACTED"));
    bool found = false;
    for (size_t i = 0; i < rules->rules.count; i++) {
        const NetRule *rule = rules->rules.items[i];
        /* Where a registry is depends on the user's config, which the record does not hold. */
        bool is_registry = net_rule_kind(rule) == RULE_REGISTRY;
        if (is_registry ? !only_reads(seen)
                        : !is_unreadable || !net_rule_reaches(rule, &seen->request.to))
            continue;
        ruleset_keep(&call->actor->allow, rules->texts.items[i],
                     marks | MARK_BIT(is_registry ? MARK_AS_BEFORE : MARK_UNREADABLE),
                     &lesson->budget);
        found = true;
    }
    return found;
}

/* For a request that no rule allows as the record has it. */
static bool keep_old_rules(Lesson *lesson, const Seen *seen, const OpenCall *call, Marks marks)
{
    const BaseTool *tool = call->actor->base;
    bool found = tool && keep_reaching(lesson, &tool->allow, seen, call, marks);
    found |= keep_reaching(lesson, &lesson->base.allow, seen, call, marks);
    lesson->unexplained += !found && !find_in(&lesson->base.install_allow, seen, call, false);
    return found;
}

static bool add_secret_host(Lesson *lesson, const BaseSecret *secret, const Endpoint *to)
{
    for (size_t i = 0; i < secret->host_count; i++) {
        const HostPattern *pattern = &secret->hosts[i];
        if (!host_pattern_names(pattern, to->host) ||
            (pattern->base.port && pattern->base.port != to->port))
            continue;
        HostPattern one = {HOSTS_ONE, *to};
        one.base.port = pattern->base.port;
        AUTO_FREE char *text = host_pattern_text(&one);
        StrList *hosts = ordered_get(&lesson->secret_hosts, secret->name);
        if (!hosts) {
            hosts = NEW(StrList);
            ordered_add(&lesson->secret_hosts, secret->name, hosts);
        }
        if (!strlist_has(hosts, text) && hosts->count < MAX_SECRET_HOSTS)
            strlist_add(hosts, text);
        return true;
    }
    return false;
}

static void take_secrets(Lesson *lesson, const Seen *seen, Actor *actor)
{
    AUTO_STRLIST StrList names = {0};
    learn_texts(seen->entry->secrets, &names);
    STRLIST_FOREACH (name, &names) {
        const BaseSecret *secret = ordered_get(&lesson->base.secrets, name);
        if (!secret ||
            (secret->is_for_tools && !(actor->base && strlist_has(&actor->base->secrets, name))))
            continue;
        if (add_secret_host(lesson, secret, &seen->request.to) &&
            !strlist_has(&actor->secrets, name))
            strlist_add(&actor->secrets, name);
    }
}

static void take_allowed(Lesson *lesson, const Seen *seen, OpenCall *call)
{
    Actor *actor = call->actor;
    Marks marks = marks_of(lesson, seen, call) | overlap_of(seen);
    const char *outer = find_outer(lesson, seen, call, false);
    if (!outer && !keep_old_rules(lesson, seen, call, marks))
        return;
    if (outer && !seen->method) {
        AUTO_FREE char *text = net_rule_suggest(&seen->request);
        ruleset_keep(&actor->allow, text, marks | MARK_BIT(MARK_RAW), &lesson->budget);
    } else if (outer) {
        const PatternSource source = source_of(lesson, seen, call, outer);
        marks |= call->is_unreadable ? MARK_BIT(MARK_UNREADABLE) : 0;
        ruleset_learn(&actor->allow, &source, marks, &lesson->budget);
        if (only_reads(seen) && find_outer(lesson, seen, call, true))
            await_end(lesson, seen, actor, marks);
    }
    take_secrets(lesson, seen, actor);
    call->has_sent = true;
}

static bool is_forbidden(const Lesson *lesson, const Seen *seen)
{
    const NetRules *deny = &lesson->base.deny.rules;
    /* A connection that was refused at once is on record as raw, though it was meant for HTTP. */
    for (size_t i = 0; i < deny->count; i++)
        if (seen->method ? net_rule_denies(deny->items[i], &seen->request)
                         : net_rule_denies_all(deny->items[i], &seen->request.to))
            return true;
    AUTO_FREE char *reason = learn_text(seen->entry->reason);
    return reason &&
           (strstr(reason, " deny rule ") || text_starts_with(reason, "this call of the tool"));
}

static char *rule_for_denied(const Lesson *lesson, const Seen *seen, const OpenCall *call,
                             Marks *marks)
{
    NetRequest request = seen->request;
    if (seen->method) {
        PatternSource source = source_of(lesson, seen, call, NULL);
        source.known_ids = NULL;
        source.is_redacted = false;
        AUTO_PATTERN Pattern pattern = pattern_make(&source);
        *marks |= pattern.marks;
        return MOVE_PTR(pattern.text);
    }
    request.tls = request.to.port == HTTPS_PORT;
    if (request.tls || request.to.port == HTTP_PORT)
        return pattern_whole_host(&request);
    *marks |= MARK_BIT(MARK_RAW);
    return net_rule_suggest(&request);
}

static void take_denied(Lesson *lesson, const Seen *seen, const OpenCall *call, bool on_purpose)
{
    Marks marks = marks_of(lesson, seen, call) | overlap_of(seen);
    AUTO_FREE char *text = NULL;
    if (on_purpose) {
        AUTO_FREE char *where = endpoint_text(&seen->request.to);
        const char *target = seen->target ?: "";
        int size = (int)strnlen(target, strcspn(target, "?"));
        text = xasprintf("%.32s %s%.*s", seen->method ?: "a connection to", where,
                         size < 200 ? size : 200, target);
    } else {
        text = rule_for_denied(lesson, seen, call, &marks);
    }
    if (text)
        lesson_add_denial(lesson, call->actor, "allow", text,
                          marks | MARK_BIT(on_purpose ? MARK_FORBIDDEN : MARK_DENIED));
}

static void note_host(Lesson *lesson, const Endpoint *to)
{
    if (lesson->tried_hosts.count == LEARN_MAX_HOSTS)
        return;
    HostPattern host = {HOSTS_ONE, *to};
    if (to->port == HTTPS_PORT || to->port == HTTP_PORT)
        host.base.port = 0;
    AUTO_FREE char *text = host_pattern_text(&host);
    if (!strlist_has(&lesson->tried_hosts, text))
        strlist_add(&lesson->tried_hosts, text);
}

void lesson_take_request(Lesson *lesson, const Entry *entry)
{
    AUTO(seen_free) Seen seen = {.entry = entry};
    if (!read_request(lesson, entry, &seen)) {
        lesson->unexplained += !entry->denied;
        lesson->unlisted_denials += entry->denied;
        return;
    }
    OpenCall outside = {.actor = &lesson->outside};
    if (seen.call_count == 0)
        seen.calls[seen.call_count++] = &outside;
    choose_calls(lesson, &seen);
    bool on_purpose = entry->denied && is_forbidden(lesson, &seen);
    if (!on_purpose)
        note_host(lesson, &seen.request.to);
    for (size_t i = 0; i < seen.call_count; i++) {
        if (entry->denied)
            take_denied(lesson, &seen, seen.calls[i], on_purpose);
        else if (jspan_is_string(entry->decision, "allow"))
            take_allowed(lesson, &seen, seen.calls[i]);
    }
}
