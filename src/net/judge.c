#include "net/judge.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    /* A longer one would be cut off in an Error, and then be unsafe to paste. */
    MAX_SUGGESTION_BYTES = 600
};

struct NetJudge {
    const EgressSetup *setup;
    NetRules allow;
    NetRules deny;
    NetRules *of_tools;
    SecretSet kept_for_tools;

    const ToolGrant *tool; /* whose grant is in force, or NULL */
    StrList arguments;
    uint32_t spent;
};

int net_judge_new(const EgressSetup *setup, NetJudge **ret_judge, Error *err)
{
    NetJudge *judge = NEW(NetJudge);
    judge->setup = setup;
    judge->of_tools = xcalloc(setup->tool_count + 1, sizeof(NetRules));
    int r = net_rules_parse(&setup->allow, false, &judge->allow, err);
    if (r == 0)
        r = net_rules_parse(&setup->deny, false, &judge->deny, err);
    for (size_t i = 0; r == 0 && i < setup->tool_count; i++) {
        r = net_rules_parse(&setup->tools[i].allow, true, &judge->of_tools[i], err);
        judge->kept_for_tools |= setup->tools[i].secrets;
    }
    if (r < 0) {
        net_judge_free(judge);
        return r;
    }
    *ret_judge = judge;
    return 0;
}

void net_judge_free(NetJudge *judge)
{
    if (!judge)
        return;
    net_rules_free(&judge->allow);
    net_rules_free(&judge->deny);
    for (size_t i = 0; i < judge->setup->tool_count; i++)
        net_rules_free(&judge->of_tools[i]);
    free(judge->of_tools);
    strlist_free(&judge->arguments);
    free(judge);
}

int net_judge_grant(NetJudge *judge, const CallGrant *grant)
{
    if (judge->tool)
        return -EBUSY;
    judge->tool = &judge->setup->tools[grant->tool];
    strlist_add_all(&judge->arguments, grant->arguments.items);
    judge->spent = grant->spent;
    return 0;
}

uint32_t net_judge_withdraw(NetJudge *judge)
{
    judge->tool = NULL;
    strlist_free(&judge->arguments);
    return judge->spent;
}

static const NetRules *granted_rules(const NetJudge *judge)
{
    static const NetRules NONE;
    return judge->tool ? &judge->of_tools[judge->tool - judge->setup->tools] : &NONE;
}

static bool any_rule(const NetRules *rules, bool (*test)(const NetRule *, const Endpoint *),
                     const Endpoint *to)
{
    for (size_t i = 0; i < rules->count; i++)
        if (test(rules->items[i], to))
            return true;
    return false;
}

bool net_judge_forbids(const NetJudge *judge, const Endpoint *to)
{
    return any_rule(&judge->deny, net_rule_denies_all, to);
}

bool net_judge_reaches(const NetJudge *judge, const Endpoint *to)
{
    return !net_judge_forbids(judge, to) && (any_rule(&judge->allow, net_rule_reaches, to) ||
                                             any_rule(granted_rules(judge), net_rule_reaches, to));
}

/* A WebSocket carries anything, in both directions, so a rule such as GET /a does not mean one. */
static bool needs_whole_host(const NetQuestion *question)
{
    return question->override || question->websocket;
}

static bool names_host(const NetRule *rule)
{
    return rule && net_rule_hosts(rule)->kind != HOSTS_PUBLIC;
}

/* A rule that allows it: one that names its host, if there is any. Else NULL. */
static const NetRule *find_allowing(const NetRules *rules, const NetQuestion *question,
                                    const StrList *arguments)
{
    const NetRule *found = NULL;
    for (size_t i = 0; i < rules->count; i++) {
        const NetRule *rule = rules->items[i];
        if ((needs_whole_host(question) && net_rule_is_narrow(rule)) ||
            !net_rule_allows(rule, &question->request, arguments))
            continue;
        found = rule;
        if (names_host(rule))
            break;
    }
    return found;
}

static bool is_forbidden(const NetJudge *judge, const NetQuestion *question, Error *why)
{
    for (size_t i = 0; i < judge->deny.count; i++) {
        const NetRule *rule = judge->deny.items[i];
        const char *text = judge->setup->deny.items[i];
        if (net_rule_denies(rule, &question->request)) {
            error_record(why, -EACCES, "the deny rule %s covers it", text);
            return true;
        }
        if (question->override && net_rule_denies_some(rule, &question->request.to)) {
            error_record(why, -EACCES, "%s could get around the deny rule %s", question->override,
                         text);
            return true;
        }
    }
    return false;
}

static char *host_word(const Endpoint *to)
{
    AUTO_FREE char *text = endpoint_text(to);
    return text_shell_word(text);
}

void net_judge_advise_host(const NetJudge *judge, const Endpoint *to, Error *why)
{
    AUTO_FREE char *host = host_word(to);
    error_advise(why, "If you trust the host, add: %s %s", judge->setup->allow_option, host);
}

static void advise(const NetJudge *judge, const NetRequest *request, Error *why)
{
    const char *option = judge->setup->allow_option;
    AUTO_FREE char *rule = net_rule_suggest(request);
    AUTO_FREE char *word = text_shell_word(rule);
    AUTO_FREE char *host = host_word(&request->to);
    if (!request->method)
        error_advise(why, "If you trust it, add: %s %s", option, word);
    else if (strlen(word) > MAX_SUGGESTION_BYTES)
        net_judge_advise_host(judge, &request->to, why);
    else
        error_advise(why,
                     "If you trust it, add %s %s for such requests, or for the whole host: %s %s",
                     option, word, option, host);
}

static bool is_for_unnamed_tools(const ToolGrant *tool)
{
    return strcmp(tool->name, "*") == 0;
}

/*
 * A tool with a rule that allows this request, or that might with other arguments. The entry for
 * unnamed tools tends to allow much and so explains little, which is why it comes last.
 */
static const ToolGrant *tool_for(const NetJudge *judge, const NetRequest *request,
                                 bool *ret_by_arguments)
{
    const ToolGrant *found = NULL;
    const ToolGrant *unnamed = NULL;
    for (size_t i = 0; i < judge->setup->tool_count; i++) {
        const ToolGrant *tool = &judge->setup->tools[i];
        for (size_t j = 0; j < judge->of_tools[i].count; j++) {
            const NetRule *rule = judge->of_tools[i].items[j];
            bool allows = net_rule_allows(rule, request, &judge->arguments) && tool != judge->tool;
            if (allows && !is_for_unnamed_tools(tool)) {
                *ret_by_arguments = false;
                return tool;
            }
            if (allows)
                unnamed = tool;
            AUTO_STRLIST StrList names = {0};
            net_rule_arguments(rule, &names);
            if (request->method && names.count > 0 && net_rule_reaches(rule, &request->to) &&
                (!found || tool == judge->tool))
                found = tool;
        }
    }
    *ret_by_arguments = found != NULL;
    return found ? found : unnamed;
}

static bool explain_by_tool(const NetJudge *judge, const NetRequest *request, Error *why)
{
    bool by_arguments;
    const ToolGrant *tool = tool_for(judge, request, &by_arguments);
    if (!tool)
        return false;
    if (!by_arguments && is_for_unnamed_tools(tool))
        error_record(why, -EACCES, "it is allowed only during a call of a tool with no entry");
    else if (!by_arguments)
        error_record(why, -EACCES, "it is allowed only during a call of the tool %s", tool->name);
    else if (tool == judge->tool)
        error_record(why, -EACCES, "the rules of the tool %s do not allow it with these arguments",
                     tool->name);
    else
        error_record(why, -EACCES,
                     "this host is open to calls of tools such as %s, for their arguments alone",
                     tool->name);
    error_advise(why, "To change that, edit \"tools\" in the policy.");
    return true;
}

static void explain(const NetJudge *judge, const NetQuestion *question, Error *why)
{
    const NetRequest *request = &question->request;
    bool reaches = net_judge_reaches(judge, &request->to);
    const char *ambiguity = request->method ? net_target_ambiguity(request->target) : NULL;
    if (reaches && question->websocket) {
        error_record(why, -EACCES, "a WebSocket needs a rule for the whole host");
    } else if (reaches && question->override) {
        error_record(why, -EACCES, "%s could get around a rule for some methods or paths",
                     question->override);
    } else if (reaches && ambiguity) {
        error_record(why, -EACCES, "servers read its path in different ways (%s)", ambiguity);
    } else if (explain_by_tool(judge, request, why)) {
        return;
    } else if (!request->method) {
        error_record(why, -EACCES, "no rule allows anything but HTTP to this host and port");
        if (!reaches)
            error_record(why, -EACCES, "no rule allows this host and port");
    } else if (reaches) {
        error_record(why, -EACCES, "no rule allows %s %.*s%s", request->method,
                     (int)strcspn(request->target, "?"), request->target,
                     request->tls ? "" : " without TLS");
    } else {
        error_record(why, -EACCES, "no rule allows this host and port");
    }
    if (needs_whole_host(question) || ambiguity)
        net_judge_advise_host(judge, &request->to, why);
    else
        advise(judge, request, why);
}

NetVerdict net_judge_ask(const NetJudge *judge, const NetQuestion *question, Error *why)
{
    if (is_forbidden(judge, question, why))
        return NET_FORBIDDEN;
    const NetRule *of_session = find_allowing(&judge->allow, question, NULL);
    if (names_host(of_session))
        return NET_BY_SESSION;
    /* The session's star covers no private host, and the tool may have named one. */
    const NetRule *of_grant = find_allowing(granted_rules(judge), question, &judge->arguments);
    if (of_session && !names_host(of_grant))
        return NET_BY_SESSION;
    if (of_grant)
        return NET_BY_GRANT;
    explain(judge, question, why);
    return NET_REFUSED;
}

bool net_judge_allows_as_public(const NetJudge *judge, const NetQuestion *question,
                                NetVerdict verdict)
{
    const NetRules *rules = verdict == NET_BY_GRANT ? granted_rules(judge) : &judge->allow;
    return !names_host(find_allowing(rules, question, &judge->arguments));
}

Scope net_judge_scope(const NetJudge *judge, const Endpoint *to, bool tls)
{
    const EgressSetup *setup = judge->setup;
    return (Scope){
        .secrets = &setup->secrets,
        .for_host = secrets_for_host(&setup->secrets, to),
        .in_force = ~judge->kept_for_tools | (judge->tool ? judge->tool->secrets : 0),
        .to = *to,
        .protected_way =
            tls || host_is_local(to->host) || strlist_has(&setup->on_loopback, to->host),
    };
}

bool net_judge_needs_grant(const NetJudge *judge, SecretSet secrets)
{
    return (secrets & judge->kept_for_tools) != 0;
}

int net_judge_spend(NetJudge *judge, bool on_grant, Error *why)
{
    const ToolGrant *tool = judge->tool;
    if (!tool)
        return on_grant ? error_set(why, -EACCES, "the call that allowed it has ended") : 0;
    if (tool->max_requests == 0)
        return 0;
    if (judge->spent >= tool->max_requests) {
        error_record(why, -EACCES, "this call of the tool %s has reached its max_requests of %u",
                     tool->name, tool->max_requests);
        return error_fix(why, -EACCES, "To change that, edit \"tools\" in the policy.");
    }
    judge->spent++;
    return 0;
}
