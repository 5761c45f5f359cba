/*
 * What must hold for every proposal, shared with the unit test. Bytes decide a policy and a session
 * under it. It works in the current folder, which must be an empty scratch home.
 */
#pragma once
#include <fcntl.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/jspan.h"
#include "base/path.h"
#include "base/percent.h"
#include "base/text.h"
#include "files/rules.h"
#include "learn/lesson.h"
#include "policy/load.h"
#include "policy/rule.h"

#define HOLDS(condition, text) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s fails for:\n%s\n", #condition, text), abort()))
#define PICK(dice, array) ((array)[roll(dice) % COUNT_OF(array)])

enum {
    MAX_PROBES = 24
};

static const char *const CHECK_WORDS[] = {
    "repos", "acme",    "site",         "7",   "12345", "67890", "a/b", "a b",        "*",
    "**",    "{o}",     "{p...}",       "x?y", "..",    "a.",    "",    "\"],//",     "\n\"*\",",
    "*/",    "\x1b[2J", "\u202e\u202c", "\\",  "%2F",   "a;b",   "é",   "[redacted]", "site.json",
};
static const char *const CHECK_TOOLS[] = {"get", "put", "other", "*", "a\"\n\x1b\u202e\u202c",
                                          "GET"};
static const char *const CHECK_HOSTS[] = {"a.test", "a.test", "b.test", "x.c.test", "10.0.0.1"};
static const char *const CHECK_METHODS[] = {"GET", "GET", "POST", "DELETE", "get"};
static const char *const CHECK_PATHS[] = {
    "d",        "d/f",     "d/a/f",    "d/a/b/f", "d/ro/f", "d/a/.git/hooks/f",
    "d/.ssh/k", "d/new/f", "d/link/f", "e/f",     "e/in/f", "d/\"\n\x1b/f",
};
static const char *const CHECK_POLICIES[] = {
    "'allow':['*'],'write':['d'],'read':['d/ro','e']",
    "'allow':['a.test','GET *.c.test/*/**'],'deny':['DELETE "
    "a.test','a.test/acme/**'],'stage':['d']",
    "'allow':['GET a.test/repos/*/*','b.test/*/**?k=7','tcp://b.test:443'],'read':['d']",
    "'allow':['b.test/repos/**'],'read':['e'],'write':['e/in','d'],'stage':['d/a'],'tools':{"
    "'get':{'allow':['GET a.test/repos/{o}/**','a.test/{p...}?k={o}'],'secrets':['K'],'ask':true},"
    "'put':{'allow':['POST a.test/*/{r}'],'max_requests':9,'arguments':{'o':{'pattern':'[^x]*'}}}}",
    "'tools':{'*':{'allow':['a.test/*/{o}/**','x.c.test']},'get':{}},'bind':['z'],'memory':'2G'",
};

typedef struct {
    const uint8_t *data;
    size_t size;
} Dice;

typedef struct {
    const char *tool; /* NULL outside a call */
    StrList arguments;
    NetRequest request;
    char *target;
} Probe;

static inline unsigned roll(Dice *dice)
{
    if (dice->size == 0)
        return 0;
    dice->size--;
    return *dice->data++;
}

static inline void check_make_folders(void)
{
    static const char *const FOLDERS[] = {"d/a/b",  "d/ro", "d/a/.git/hooks",
                                          "d/.ssh", "e/in", "d/\"\n\x1b"};
    for (size_t i = 0; i < COUNT_OF(FOLDERS); i++)
        HOLDS(folder_make(AT_FDCWD, FOLDERS[i], 0700) == 0, FOLDERS[i]);
    HOLDS(symlink("../e", "d/link") == 0, "the link");
}

/* JSON is easier to write here with ' for ". */
static inline char *requote(char *text)
{
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    return text;
}

static inline void check_load(const char *text, Policy *policy)
{
    AUTO(settings_free) Settings options = {0};
    AUTO_CLOSE int fd = open("p.json", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    Error err = {0};
    HOLDS(write_all(fd, text, strlen(text)) == 0, text);
    HOLDS(settings_add(&options, option_find("policy"), "./p.json", 0, &err) == 0, text);
    if (policy_load(&options, policy, &err) < 0)
        HOLDS(!err.text[0], xasprintf("%s\n%s", text, err.text));
}

static inline void check_feed(Lesson *lesson, const char *fields)
{
    AUTO_FREE char *line = xasprintf("{\"v\":1,%s}", fields);
    Entry entry;
    Error err;
    if (entry_parse(span_of(line), &entry, &err) == 0)
        lesson_feed(lesson, &entry);
}

static inline Lesson *check_begin(const Policy *policy)
{
    AUTO_BUF Buf line = {0};
    buf_add_text(&line,
                 "{\"v\":1,\"event\":\"start\",\"name\":\"x\",\"command\":[\"x\"],\"policy\":");
    policy_describe(policy, &line);
    buf_add_byte(&line, '}');
    Entry entry;
    Error err;
    Lesson *lesson = NULL;
    HOLDS(entry_parse(buf_span(&line), &entry, &err) == 0, line.data);
    HOLDS(lesson_new(&entry, &lesson, &err) == 0, err.text);
    return lesson;
}

static inline bool some_rule(const StrList *texts, const Probe *probe, bool denies)
{
    AUTO(net_rules_free) NetRules rules = {0};
    Error err;
    HOLDS(net_rules_parse(texts, true, &rules, &err) == 0, err.text);
    for (size_t i = 0; i < rules.count; i++)
        if (denies ? net_rule_denies(rules.items[i], &probe->request)
                   : net_rule_allows(rules.items[i], &probe->request, &probe->arguments))
            return true;
    return false;
}

static inline const ToolRule *rule_of(const Policy *policy, const char *tool)
{
    return tool ? gate_rules_find(&policy->rules, span_of(tool)) : NULL;
}

static inline bool offers(const Policy *policy, const char *tool)
{
    return !tool || !policy->rules.has_tools || rule_of(policy, tool);
}

static inline bool check_allows(const Policy *policy, const Probe *probe)
{
    const ToolRule *tool = rule_of(policy, probe->tool);
    return offers(policy, probe->tool) && !some_rule(&policy->deny, probe, true) &&
           (some_rule(&policy->allow, probe, false) ||
            (tool && some_rule(&tool->allow, probe, false)));
}

/* Whether the one secret would be added. */
static inline bool gets_secret(const Policy *policy, const Probe *probe)
{
    bool is_kept = false, is_for_host = false;
    for (size_t i = 0; i < policy->rules.tool_count; i++)
        is_kept |= policy->rules.tools[i].secrets.count > 0;
    STRLIST_FOREACH (host, &policy->secrets[0].hosts) {
        HostPattern pattern;
        Error err;
        HOLDS(host_pattern_parse(span_of(host), &pattern, &err) == 0, host);
        is_for_host |= host_pattern_names(&pattern, probe->request.to.host);
    }
    const ToolRule *tool = rule_of(policy, probe->tool);
    return is_for_host && (!is_kept || (tool && tool->secrets.count > 0));
}

/* 0 for nothing, then reading, staging and writing. */
static inline int check_access(const Policy *policy, const char *path)
{
    const Grant *grant = policy_grant_for(policy, path);
    if (!grant)
        return 0;
    AUTO_FREE char *folded = rules_fold(path);
    Bars bars = rules_judge(folded, rules_depth(path) - rules_depth(grant->path));
    return bars & BARS_HIDING ? 0 : bars & BAR_OBEYED ? 1 : 1 + (int)grant->kind;
}

static inline void add_word(Dice *dice, const StrList *arguments, Buf *out)
{
    unsigned how = roll(dice);
    const char *word = how & 1   ? arguments->items[roll(dice) % arguments->count] + 2
                       : how & 2 ? CHECK_WORDS[roll(dice) % 6]
                                 : PICK(dice, CHECK_WORDS);
    if (how & 12)
        percent_encode(out, span_of(word));
    else
        buf_add_text(out, word);
}

static inline Probe make_probe(Dice *dice)
{
    Probe probe = {.tool =
                       roll(dice) % 8 ? CHECK_TOOLS[roll(dice) % (roll(dice) % 2 ? 2 : 6)] : NULL};
    for (const char *name = "orp"; *name; name++)
        strlist_take(&probe.arguments, xasprintf("%c=%s", *name, PICK(dice, CHECK_WORDS)));
    Buf target = {0};
    buf_add_text(&target, roll(dice) % 2 ? "/repos" : "");
    for (unsigned count = 1 + roll(dice) % 3; count > 0; count--) {
        buf_add_byte(&target, '/');
        add_word(dice, &probe.arguments, &target);
    }
    if (roll(dice) % 3 == 0) {
        buf_add_text(&target, "?k=");
        add_word(dice, &probe.arguments, &target);
    }
    probe.target = buf_take(&target);
    probe.request = (NetRequest){.to.port = 443};
    snprintf(probe.request.to.host, sizeof(probe.request.to.host), "%s", PICK(dice, CHECK_HOSTS));
    if (roll(dice) % 16) {
        probe.request.tls = true;
        probe.request.method = PICK(dice, CHECK_METHODS);
        probe.request.target = probe.target;
    }
    return probe;
}

static inline void add_field(Buf *out, const char *key, Span text)
{
    buf_printf(out, "%s\"%s\":", out->size && out->data[out->size - 1] != '{' ? "," : "", key);
    jspan_quote(out, text);
}

static inline void feed_call(Lesson *lesson, const Policy *policy, const Probe *probe)
{
    AUTO_BUF Buf line = {0};
    buf_add_text(&line, "\"event\":\"call\",\"call\":1,\"method\":\"tools/call\"");
    add_field(&line, "tool", span_of(probe->tool));
    add_field(&line, "decision", span_of(offers(policy, probe->tool) ? "allow" : "deny"));
    buf_add_text(&line, ",\"arguments\":{");
    STRLIST_FOREACH (argument, &probe->arguments)
        add_field(&line, (char[]){argument[0], 0}, span_of(argument + 2));
    buf_add_byte(&line, '}');
    check_feed(lesson, line.data);
}

/* With `lies`, the record says that it was allowed, and had the secret, whatever the policy says.
 */
static inline void feed_probe(Lesson *lesson, const Policy *policy, const Probe *probe, bool lies)
{
    if (probe->tool)
        feed_call(lesson, policy, probe);
    AUTO_BUF Buf line = {0};
    buf_printf(&line, "\"event\":\"net\",\"calls\":[%s],\"port\":443,\"secrets\":[%s]",
               probe->tool ? "1" : "", lies || gets_secret(policy, probe) ? "\"K\"" : "");
    add_field(&line, "decision", span_of(lies || check_allows(policy, probe) ? "allow" : "deny"));
    add_field(&line, "host", span_of(probe->request.to.host));
    add_field(&line, "protocol", span_of(probe->request.method ? "https" : "tcp"));
    if (probe->request.method) {
        size_t size = strcspn(probe->target, "?");
        add_field(&line, "method", span_of(probe->request.method));
        add_field(&line, "path", (Span){probe->target, size});
        add_field(&line, "query", span_of(probe->target + size + (probe->target[size] != 0)));
    }
    if (lies || offers(policy, probe->tool))
        check_feed(lesson, line.data);
    check_feed(lesson, "\"event\":\"result\",\"call\":1,\"result\":{\"id\":12345}");
}

/* Returns the access that the line shows to be needed. */
static inline int feed_file(Lesson *lesson, const Policy *policy, const char *path, unsigned how)
{
    bool writes = how & 1, lies = (how & 14) == 0;
    int access = check_access(policy, path);
    bool is_allowed = access > writes;
    AUTO_BUF Buf line = {0};
    add_field(&line, "event", span_of("file"));
    add_field(&line, "op", span_of(writes ? "write" : "read"));
    add_field(&line, "path", span_of(path));
    add_field(&line, "decision", span_of(is_allowed || lies ? "allow" : "deny"));
    check_feed(lesson, line.data);
    return !is_allowed ? 0 : writes ? access : 1;
}

static inline void check_is_plain(const Buf *text)
{
    for (size_t at = 0, size; at < text->size; at += size) {
        uint32_t point = 0;
        size = utf8_decode((Span){text->data + at, text->size - at}, &point);
        HOLDS(size > 0 && (point == '\n' || !text_is_unseen(point)), text->data);
    }
}

static inline void check_within(const Policy *learned, const Policy *policy, const Probe *probe,
                                const char *text)
{
    HOLDS(!offers(learned, probe->tool) || offers(policy, probe->tool), text);
    if (!check_allows(learned, probe))
        return;
    HOLDS(check_allows(policy, probe), text);
    HOLDS(!gets_secret(learned, probe) || gets_secret(policy, probe), text);
    const ToolRule *before = rule_of(policy, probe->tool), *after = rule_of(learned, probe->tool);
    HOLDS(!before || (after->ask == before->ask && after->max_requests == before->max_requests &&
                      after->argument_count == before->argument_count),
          text);
}

/* The same request with one word exchanged, in the arguments too: what a rule with braces allows.
 */
static inline void check_neighbours(const Policy *learned, const Policy *policy, const Probe *probe,
                                    const char *text)
{
    for (size_t i = 0; i < 3 * COUNT_OF(CHECK_WORDS); i++) {
        const char *old = probe->arguments.items[i % 3];
        AUTO_BUF Buf from = {0};
        AUTO_BUF Buf to = {0};
        percent_encode(&from, span_of(old + 2));
        percent_encode(&to, span_of(CHECK_WORDS[i / 3]));
        const char *at = from.size ? strstr(probe->target, from.data) : NULL;
        if (!at || !probe->request.method)
            continue;
        AUTO_FREE char *target = xasprintf("%.*s%s%s", (int)(at - probe->target), probe->target,
                                           buf_span(&to).data, at + from.size);
        AUTO_FREE char *argument = xasprintf("%c=%s", old[0], CHECK_WORDS[i / 3]);
        char *arguments[4] = {probe->arguments.items[0], probe->arguments.items[1],
                              probe->arguments.items[2]};
        arguments[i % 3] = argument;
        Probe other = {probe->tool, {arguments, 3}, probe->request};
        other.request.target = target;
        check_within(learned, policy, &other, text);
    }
}

/* `extra` is a further line of the record, without its braces. Returns how many requests passed. */
static inline size_t check_session(Dice *dice, const char *extra)
{
    AUTO_FREE char *text =
        requote(xasprintf("{'command':['x'],'secrets':{'K':{'hosts':['a.test','*.c.test']}},%s}",
                          PICK(dice, CHECK_POLICIES)));
    AUTO_POLICY Policy policy = {0};
    check_load(text, &policy);
    AUTO_LESSON Lesson *lesson = check_begin(&policy);
    int needed[COUNT_OF(CHECK_PATHS)] = {0};
    AUTO_STRLIST StrList paths = {0};
    for (size_t i = 0; i < COUNT_OF(CHECK_PATHS); i++) {
        strlist_take(&paths, path_join(policy.cwd, CHECK_PATHS[i]));
        if (roll(dice) % 4 == 1)
            needed[i] = feed_file(lesson, &policy, paths.items[i], roll(dice));
    }
    Probe probes[MAX_PROBES];
    for (size_t i = 0; i < MAX_PROBES; i++) {
        probes[i] = make_probe(dice);
        if (i % 3 > 0)
            feed_probe(lesson, &policy, &probes[i], roll(dice) % 8 == 1);
    }
    check_feed(lesson, "\"event\":\"call\",\"call\":1,\"method\":\"tools/"
                       "call\",\"tool\":\"get\",\"arguments\":{\"o\":\"acme\"}");
    check_feed(lesson, extra);

    AUTO_PROPOSAL Proposal proposal = {0};
    AUTO_POLICY Policy learned = {0};
    Error err;
    HOLDS(lesson_propose(lesson, "a test", &proposal, &err) == 0, err.text);
    const char *shown = proposal.text.data;
    check_is_plain(&proposal.text);
    check_is_plain(&proposal.json);
    HOLDS(jspan_check(buf_span(&proposal.json), &(Span){0}, &err) == 0, proposal.json.data);
    check_load(shown, &learned);
    HOLDS(learned.memory_bytes == policy.memory_bytes &&
              learned.rules.bind.count == policy.rules.bind.count,
          shown);
    for (size_t i = 0; i < paths.count; i++) {
        int access = check_access(&learned, paths.items[i]);
        HOLDS(access >= needed[i] && access <= check_access(&policy, paths.items[i]), shown);
    }
    size_t passed = 0;
    for (Probe *probe = probes; probe < probes + MAX_PROBES; probe++) {
        check_within(&learned, &policy, probe, shown);
        if (check_allows(&learned, probe))
            check_neighbours(&learned, &policy, probe, shown);
        if ((probe - probes) % 3 > 0 && check_allows(&policy, probe) &&
            (!probe->tool || probe->tool[0] != '*')) {
            HOLDS(check_allows(&learned, probe), xasprintf("%s\n%s", probe->target, shown));
            HOLDS(gets_secret(&learned, probe) == gets_secret(&policy, probe), shown);
            passed++;
        }
        strlist_free(&probe->arguments);
        free(probe->target);
    }
    return passed;
}
