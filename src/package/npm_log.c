#include "package/npm_log.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    MAX_LINE_BYTES = 2048,
    MAX_DETAIL_BYTES = 400,
};

static const char TRY_AGAIN[] =
    "Check your network and the registry, then start again. What was downloaded is kept.";

/* By the pattern of npm's error code. */
static const struct {
    const char *code;
    const char *fix;
} FIXES[] = {
    {"@(*CERT*|*SIGNATURE*|ERR_TLS*|ERR_SSL*)",
     "The registry's certificate was not accepted. If your network has its own authority, set "
     "cafile in ~/.npmrc, or NODE_EXTRA_CA_CERTS, to its PEM file."},
    {"@(E401|E403|ENEEDAUTH)", "The registry refused access. Run npm login, or check the "
                               "_authToken for it in ~/.npmrc."},
    {"EINTEGRITY", "The registry's archive is not the one that was locked. Find out why before you "
                   "accept it with: fourwalls prepare --update"},
    {"@(E404|ETARGET)", "A package that it depends on is not in your registry. Check the registry "
                        "settings in ~/.npmrc, or try another version."},
    {"EHOOK", NPM_USE_ANOTHER},
    {"@(ENOSPC|EDQUOT)", "Free some disk space, or point XDG_CACHE_HOME at a larger disk."},
    {"@(ECONN*|ETIMEDOUT|E*TIMEOUT|E5??|E429)", TRY_AGAIN},
};

static const char *after(const char *text, const char *start)
{
    return text && text_starts_with(text, start) ? text + strlen(start) : NULL;
}

static void add_words(Buf *out, const char *text)
{
    text += strspn(text, " ");
    if (text[0] && out->size < MAX_DETAIL_BYTES)
        buf_printf(out, "%s%.*s", out->size ? " " : "", MAX_DETAIL_BYTES, text);
}

static void read_error(NpmLog *log, const char *text)
{
    const char *code = after(text, "code ");
    if (code && !log->code)
        log->code = xstrdup(code);
    else if (!after(text, "errno ") && !after(text, "Log files "))
        add_words(&log->detail, text);
}

/* "STATUS ADDRESS TIME…" for an answer; since npm 10 also "ADDRESS attempt N failed with WHY". */
static void read_request(NpmLog *log, const char *text)
{
    static const char GAVE_UP[] =
        "@(* attempt " NPM_LAST_ATTEMPT " failed with *|@(408|420|429|5[0-9][0-9]) *)";
    if (after(text, "200 ") && !strstr(text, "(cache hit)") && !strstr(text, "(cache stale)"))
        log->requests++;
    else if (!log->undelivered && fnmatch(GAVE_UP, text, FNM_EXTMATCH) == 0)
        log->undelivered = xstrdup(text);
}

/* npm 9 and the first releases of 10 spell the level "ERR!". */
static void read_line(NpmLog *log, const char *line)
{
    const char *entry = after(line, "npm ");
    const char *error = after(entry, "error ") ?: after(entry, "ERR! ");
    const char *request = after(entry, "http fetch GET ");
    if (error)
        read_error(log, error);
    else if (request)
        read_request(log, request);
    else if (!entry && !after(line, "fourwalls "))
        add_words(&log->other, line);
}

void npm_log_add(NpmLog *log, Span output)
{
    for (size_t i = 0; i < output.size; i++) {
        if (output.data[i] == '\n') {
            read_line(log, buf_span(&log->line).data);
            buf_consume(&log->line, log->line.size);
        } else if (log->line.size < MAX_LINE_BYTES) {
            buf_add_byte(&log->line, output.data[i]);
        }
    }
}

bool npm_log_is_bad(const NpmLog *log)
{
    /* npm goes on without an optional package, and the lock or tree would lack it for good. */
    return log->undelivered;
}

static bool is_about(const NpmLog *log, const Spec *spec)
{
    AUTO_FREE char *quoted = xasprintf("'%s@", spec->name);
    AUTO_FREE char *plain = xasprintf(" for %s@", spec->name);
    const char *detail = buf_span(&log->detail).data;
    return strstr(detail, quoted) || strstr(detail, plain);
}

static int explain_unknown(const char *code, const Spec *spec, Error *err)
{
    if (strcmp(code, "E404") == 0) {
        error_record(err, -ENOENT, "your npm registry has no package %s", spec->name);
        error_advise(err, "Check the spelling. A private package needs its registry and token in "
                          "~/.npmrc.");
    } else {
        error_record(err, -ENOENT, "no version of %s matches %s", spec->name, spec->range);
        error_advise(err, "To list those that exist, run: npm view %s versions", spec->name);
    }
    err->status = STATUS_NOT_FOUND;
    return -ENOENT;
}

int npm_log_explain(const NpmLog *log, const Specs *specs, bool limits_age, int status, Error *err)
{
    if (status == 0 && log->undelivered) {
        error_record(err, -EIO, "the registry did not deliver an optional package: %.*s",
                     MAX_DETAIL_BYTES, log->undelivered);
        return error_fix(err, -EIO, "%s", TRY_AGAIN);
    }
    const char *code = log->code ?: "";
    bool is_too_young =
        limits_age && fnmatch("@(ETARGET|ENOVERSIONS|ENODATE)", code, FNM_EXTMATCH) == 0;
    bool is_unknown = !is_too_young && fnmatch("@(E404|ETARGET)", code, FNM_EXTMATCH) == 0;
    for (size_t i = 0; is_unknown && i < specs->count; i++)
        if (!specs->items[i].has_origin && is_about(log, &specs->items[i]))
            return explain_unknown(code, &specs->items[i], err);

    const char *words = buf_span(log->detail.size ? &log->detail : &log->other).data;
    if (log->code)
        error_record(err, -EIO, "npm failed with %s: %s", code, words);
    else
        error_record(err, -EIO, "npm ended with status %d: %s", status, words);
    if (is_too_young)
        return error_fix(err, -EIO,
                         "No release that fits is known to be as old as min-release-age "
                         "asks. Wait, name an older version, or lower that setting.");
    for (size_t i = 0; i < COUNT_OF(FIXES); i++)
        if (fnmatch(FIXES[i].code, code, FNM_EXTMATCH) == 0)
            return error_fix(err, -EIO, "%s", FIXES[i].fix);
    return -EIO;
}

void npm_log_free(NpmLog *log)
{
    buf_free(&log->line);
    buf_free(&log->detail);
    buf_free(&log->other);
    free(log->code);
    free(log->undelivered);
}
