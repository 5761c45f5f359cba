#include "learn/pattern.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/percent.h"
#include "base/text.h"

enum {
    MAX_PATH_BYTES = 512,
    MAX_QUERY_KEYS = 16,
    MAX_ID_BYTES = 64,
    /* A shorter value turns up by chance in a longer segment, or under some other key. */
    MIN_TELLING_BYTES = 3,
};

typedef struct {
    const PatternSource *source;
    const StrList *arguments;
    Buf text;
    Buf shape;
    StrList used; /* names */
    Marks marks;
} Maker;

/* An argument that the request spells out at some place. */
typedef struct {
    Span name;
    size_t size; /* in the request */
    bool spans;
    int rank;
    bool is_tied;
} Match;

static void maker_free(Maker *maker)
{
    buf_free(&maker->text);
    buf_free(&maker->shape);
    strlist_free(&maker->used);
}

static void put(Maker *maker, Span text)
{
    buf_add_span(&maker->text, text);
    buf_add_span(&maker->shape, text);
}

/* The server chose these bytes, so none may stay that means something in a rule. */
static void add_literal(Buf *out, Span text, const char *plain)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        buf_printf(out, isalnum(byte) || strchr(plain, byte) ? "%c" : "%%%02X", byte);
    }
}

static void put_literal(Maker *maker, Span text, const char *plain)
{
    add_literal(&maker->text, text, plain);
    add_literal(&maker->shape, text, plain);
}

static Span name_of(const char *argument)
{
    return (Span){argument, strcspn(argument, "=")};
}

static bool is_used(const Maker *maker, Span name)
{
    STRLIST_FOREACH (used, &maker->used)
        if (span_equal(span_of(used), name))
            return true;
    return false;
}

static void put_slot(Maker *maker, const Match *match)
{
    if (match->is_tied || is_used(maker, match->name))
        maker->marks |= MARK_BIT(MARK_AMBIGUOUS);
    if (!is_used(maker, match->name))
        strlist_take(&maker->used, xstrndup(match->name.data, match->name.size));
    put(maker, span_of("{"));
    put(maker, match->name);
    put(maker, span_of(match->spans ? "...}" : "}"));
}

/* Whether they start alike, as do "issues" and "issue_number", or "per_page" and "perPage". */
static bool are_akin(Span a, Span b)
{
    size_t same = 0;
    for (size_t i = 0, j = 0;; i++, j++, same++) {
        while (i < a.size && !isalnum((unsigned char)a.data[i]))
            i++;
        while (j < b.size && !isalnum((unsigned char)b.data[j]))
            j++;
        if (i == a.size || j == b.size)
            return same > 0;
        if (tolower((unsigned char)a.data[i]) != tolower((unsigned char)b.data[j]))
            return same > MIN_TELLING_BYTES;
    }
}

/* The longest wins, then the one of the higher rank, then the first. */
static void offer(Match *best, Match match)
{
    if (match.size > best->size || (match.size == best->size && match.rank > best->rank))
        *best = match;
    else if (match.size == best->size && (match.rank == best->rank || match.rank > 1))
        best->is_tied = true;
}

/* How many bytes at the start of `text` spell `value`, or 0. */
static size_t spelled_size(const char *text, const char *value)
{
    const char *at = text;
    for (; *value; value++) {
        char byte = *at++;
        if (byte == '%' && isxdigit((unsigned char)at[0]) && isxdigit((unsigned char)at[1])) {
            byte = (char)strtol((char[]){at[0], at[1], 0}, NULL, 16);
            at += 2;
        }
        if (byte != *value)
            return 0;
    }
    return (size_t)(at - text);
}

static bool ends_segment(char byte)
{
    return byte == '/' || byte == '\0';
}

/* As rule_path.c has it: a rule would not match such a value. */
static bool can_fill_slot(const char *value)
{
    return value[0] && value[0] != '/' && !text_ends_with(value, ".") &&
           !text_ends_with(value, " ") && !strstr(value, "./") && !strstr(value, " /");
}

static bool is_path_name(Span name)
{
    return name.size >= 4 && strncasecmp(name.data + name.size - 4, "path", 4) == 0;
}

static Match match_in_path(const Maker *maker, const char *at, bool may_span)
{
    Match best = {0};
    STRLIST_FOREACH (argument, maker->arguments) {
        Span name = name_of(argument);
        const char *value = argument + name.size + 1;
        size_t size = spelled_size(at, value);
        bool spans = size > 0 && strchr(value, '/');
        if (size == 0 || !can_fill_slot(value) || (spans && !may_span))
            continue;
        bool is_whole = at[-1] == '/' && ends_segment(at[size]);
        if (!is_whole &&
            (!may_span || strlen(value) < MIN_TELLING_BYTES || isalnum((unsigned char)at[size])))
            continue;
        /* A file at the top of a tree has no slash, but the next one will. */
        spans |= may_span && is_whole && !at[size] && is_path_name(name);
        offer(&best, (Match){name, size, spans, !is_used(maker, name)});
    }
    return best;
}

bool pattern_is_id(Span word)
{
    size_t digits = 0;
    for (size_t i = 0; i < word.size; i++) {
        if (!isxdigit((unsigned char)word.data[i]) && word.data[i] != '-')
            return false;
        digits += isdigit((unsigned char)word.data[i]) != 0;
    }
    /* Not a date, which is often an API's version. */
    bool is_date = word.size == 10 && word.data[4] == '-' && word.data[7] == '-';
    return word.size <= MAX_ID_BYTES && !is_date &&
           (digits == word.size ? digits >= 4 : digits > 0 && word.size >= 8);
}

static bool put_unknown(Maker *maker, Span segment)
{
    const PatternSource *source = maker->source;
    AUTO_FREE char *word = xstrndup(segment.data, segment.size);
    if (source->is_redacted && strstr(word, "[redacted")) {
        maker->marks |= MARK_BIT(MARK_UNREADABLE);
        put(maker, span_of("*"));
        return true;
    }
    if (!pattern_is_id(segment))
        return false;
    if (source->known_ids && ordered_get(source->known_ids, word)) {
        maker->marks |= MARK_BIT(MARK_REPLY_ID);
        put(maker, span_of("*"));
        return true;
    }
    buf_add_span(&maker->text, segment);
    buf_add_span(&maker->shape, source->follows_reply ? span_of("*") : segment);
    return true;
}

/*
 * Writes the segment that starts at `at`, after its slash, and returns its end. If the outer rule
 * leaves all the rest free, an argument may be a part of it or go on through further segments.
 */
static const char *put_segment(Maker *maker, const char *at, bool is_rest_free)
{
    Span segment = {at, strcspn(at, "/")};
    if (segment.size > 0 && match_in_path(maker, at, is_rest_free).size == 0 &&
        put_unknown(maker, segment))
        return at + segment.size;
    while (!ends_segment(*at)) {
        Match match = {0};
        if (!isalnum((unsigned char)at[-1]))
            match = match_in_path(maker, at, is_rest_free);
        size_t size = match.size ?: strnlen(at, *at == '%' ? 3 : 1);
        if (match.size > 0)
            put_slot(maker, &match);
        else
            put_literal(maker, (Span){at, size}, "%-._~@:+,=");
        at += size;
    }
    return at;
}

static void put_path(Maker *maker, const char *outer, const char *at)
{
    /* The value decides which segments such a slot takes, so the two cannot be walked in step. */
    if (strstr(outer, "...}")) {
        put(maker, span_of(outer));
        return;
    }
    bool ends_open = false;
    while (*outer == '/' && strcmp(outer, "/**") != 0 && *at == '/') {
        Span segment = {outer + 1, strcspn(outer + 1, "/")};
        outer = segment.data + segment.size;
        put(maker, span_of("/"));
        ends_open =
            memchr(segment.data, '*', segment.size) || memchr(segment.data, '{', segment.size);
        if (span_equal(segment, span_of("*"))) {
            at = put_segment(maker, at + 1, false);
        } else {
            put(maker, segment);
            at = strchrnul(at + 1, '/');
        }
    }
    /* What ends a rule may hold %3F, which the outer rule's * did not allow before its own end. */
    if (!*at && (ends_open || strcmp(outer, "/**") != 0))
        put(maker, span_of(outer));
    while (*at) {
        put(maker, span_of("/"));
        at = put_segment(maker, at + 1, true);
    }
}

static Match match_in_query(const Maker *maker, Span key, const char *given)
{
    AUTO_FREE char *spaced = xstrdup(given);
    for (char *plus = spaced; (plus = strchr(plus, '+'));)
        *plus = ' ';
    Match best = {0};
    STRLIST_FOREACH (argument, maker->arguments) {
        Span name = name_of(argument);
        const char *value = argument + name.size + 1;
        size_t size = spelled_size(spaced, value);
        if (size == 0 || spaced[size])
            continue;
        bool is_telling = strlen(value) >= MIN_TELLING_BYTES && strcmp(value, "true") != 0 &&
                          strcmp(value, "false") != 0;
        if (are_akin(key, name))
            offer(&best, (Match){name, size, false, 2});
        else if (is_telling)
            offer(&best, (Match){name, size, false, !is_used(maker, name)});
    }
    return best;
}

static bool allows(const char *text, const PatternSource *source)
{
    AUTO_RULE NetRule *rule = NULL;
    Error ignored;
    return net_rule_parse(text, source->arguments != NULL, &rule, &ignored) == 0 &&
           net_rule_allows(rule, source->request, source->arguments);
}

/* Other keys stay free: they are often cursors and times, which the next call changes. */
static void put_query(Maker *maker, const char *query)
{
    AUTO_FREE char *copy = xstrndup(query, 16 * MAX_PATH_BYTES);
    char *rest = copy;
    for (size_t tried = 0; rest && tried < MAX_QUERY_KEYS;) {
        char *value = strsep(&rest, "&");
        Span key = span_of(strsep(&value, "="));
        Match match = value ? match_in_query(maker, key, value) : (Match){0};
        if (match.size == 0 || key.size > MAX_ID_BYTES)
            continue;
        tried++;
        size_t text_size = maker->text.size, shape_size = maker->shape.size;
        Marks marks = maker->marks;
        put(maker, span_of(strchr(maker->text.data, '?') ? "&" : "?"));
        put_literal(maker, key, "%-._~+");
        put(maker, span_of("="));
        put_slot(maker, &match);
        /* The key may be there twice, or be one that the outer rule has. */
        if (!allows(maker->text.data, maker->source)) {
            buf_truncate(&maker->text, text_size);
            buf_truncate(&maker->shape, shape_size);
            maker->marks = marks;
        }
    }
}

char *pattern_whole_host(const NetRequest *request)
{
    HostPattern host = {HOSTS_ONE, request->to};
    if (host.base.port == (request->tls ? HTTPS_PORT : HTTP_PORT))
        host.base.port = 0;
    AUTO_FREE char *where = host_pattern_text(&host);
    return xasprintf("%s://%s", request->tls ? "https" : "http", where);
}

/* The path and query of a rule's text; "" if it has none. */
static const char *target_of(const char *rule)
{
    const char *at = rule ? strrchr(rule, ' ') ?: rule : "";
    at += strcspn(at, "/?");
    if (text_starts_with(at, "//") && at[-1] == ':')
        at += 2 + strcspn(at + 2, "/?");
    return at;
}

static char *start_of(const NetRequest *request)
{
    /* No rule takes this path, so the suggestion ends after the host. */
    NetRequest bare = *request;
    bare.target = "//";
    return net_rule_suggest(&bare);
}

char *pattern_keep_target(const NetRequest *request, const char *outer)
{
    AUTO_FREE char *start = start_of(request);
    return xasprintf("%s%s", start, target_of(outer));
}

static Pattern attempt(const PatternSource *source, bool with_arguments)
{
    static const StrList NONE;
    AUTO(maker_free)
    Maker maker = {
        .source = source,
        .arguments = with_arguments && source->arguments ? source->arguments : &NONE,
    };
    const char *target = source->request->target;
    const char *outer = target_of(source->outer);
    const char *outer_query = strchrnul(outer, '?');
    AUTO_FREE char *outer_path = xstrndup(outer, (size_t)(outer_query - outer));
    AUTO_FREE char *path = xstrndup(target, strcspn(target, "?"));
    AUTO_FREE char *start = start_of(source->request);
    put(&maker, span_of(start));
    put_path(&maker, outer_path[0] ? outer_path : outer[0] ? "/" : "/**", path);
    put(&maker, span_of(outer_query));
    if (!allows(maker.text.data, source))
        return (Pattern){0};
    if (target[strlen(path)])
        put_query(&maker, target + strlen(path) + 1);
    return (Pattern){buf_take(&maker.text), buf_take(&maker.shape), maker.used.count, maker.marks};
}

Pattern pattern_make(const PatternSource *source)
{
    const NetRequest *request = source->request;
    Pattern pattern = {0};
    if (strcspn(request->target, "?") <= MAX_PATH_BYTES && !net_target_ambiguity(request->target)) {
        pattern = attempt(source, true);
        if (!pattern.text)
            pattern = attempt(source, false);
    }
    if (pattern.text)
        return pattern;
    AUTO_FREE char *text = pattern_keep_target(request, source->outer);
    if (!allows(text, source))
        return pattern;
    pattern.marks = MARK_BIT(target_of(source->outer)[0] ? MARK_AS_BEFORE : MARK_WHOLE_HOST);
    pattern.shape = xstrdup(text);
    pattern.text = MOVE_PTR(text);
    return pattern;
}

void pattern_free(Pattern *pattern)
{
    free(pattern->text);
    free(pattern->shape);
    *pattern = (Pattern){0};
}
