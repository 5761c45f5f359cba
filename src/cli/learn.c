#include <errno.h>
#include <fcntl.h>

#include "audit/verify.h"
#include "base/alloc.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/log_select.h"
#include "learn/lesson.h"

typedef struct {
    LogSelection selection;
    KeySet trusted;
    Lesson *lesson;
    const char *latest; /* the session whose policy is the limit */
    char *server;
    size_t session_count;
    int status;
} Study;

static void study_free(Study *study)
{
    log_selection_free(&study->selection);
    key_set_free(&study->trusted);
    lesson_free(study->lesson);
    free(study->server);
}

/* Returns 1 once the lesson has begun, or 0 for a record that has nothing to begin with. */
static int begin_with(Study *study, const char *session, Error *err)
{
    AUTO_SCAN Scan scan = {0};
    int r = scan_open(&scan, &study->selection, session, err);
    if (r == 0)
        r = scan_step(&scan, err);
    if (r <= 0 || scan.entry.kind == ENTRY_ERASED)
        return r < 0 ? r : 0;
    r = lesson_new(&scan.entry, &study->lesson, err);
    if (r < 0) {
        error_prefix(err, "cannot learn from the record %s", session);
        err->status = STATUS_FAILED;
        return error_fix(err, r, "To check it, run: fourwalls log verify %s", session);
    }
    study->latest = session;
    study->server = xstrdup(scan.server);
    return 1;
}

static int begin(Study *study, Error *err)
{
    const StrList *sessions = &study->selection.sessions;
    for (size_t i = sessions->count; i > 0; i--) {
        int r = begin_with(study, sessions->items[i - 1], err);
        if (r != 0)
            return r < 0 ? r : 0;
    }
    int r = error_set(err, -ENOENT, "there is nothing to learn from: %s",
                      sessions->count > 0 ? "the record is erased or empty"
                                          : "no session is on record");
    return error_fix(err, r, "Run the server, use the tools that you need, and try again.");
}

static void tell_verdict(Study *study, const char *session, const Verdict *verdict)
{
    if (verdict->state == VERDICT_WHOLE)
        return;
    AUTO_BUF Buf words = {0};
    verdict_describe(verdict, &words);
    const char *lead = "Calls may be missing";
    if (verdict->state == VERDICT_CHANGED) {
        lead = "The record does not verify, so trust nothing that is proposed";
        study->status = STATUS_FAILED;
    }
    notice("%s: %s is %s", lead, session, words.data);
    lesson_warn(study->lesson, "%s: %s is %s.", lead, session, words.data);
}

static int refuse_other_server(const Study *study, const Scan *scan, Error *err)
{
    int r = error_usage(err, -EINVAL,
                        "the sessions are of several servers, such as \"%.100s\" and \"%.100s\"",
                        scan->server, study->server);
    return error_fix(err, r, "A policy is for one server. Choose it with --server NAME.");
}

/* The lines that are verified are the very ones that are learned from. */
static int read_record(Study *study, const char *session, Verifier *verifier, Error *err)
{
    AUTO_SCAN Scan scan = {0};
    int r = scan_open(&scan, &study->selection, session, err);
    while (r >= 0 && (r = scan_step(&scan, err)) > 0) {
        if (scan.entry.kind == ENTRY_START && strcmp(scan.server, study->server) != 0)
            return refuse_other_server(study, &scan, err);
        study->session_count += scan.line_count == 1 && scan.entry.kind == ENTRY_START;
        verifier_feed(verifier, scan.entry.line);
        lesson_feed(study->lesson, &scan.entry);
    }
    Verdict verdict;
    if (r == 0)
        r = verifier_finish(verifier, scan.lines.cut, &verdict, err);
    if (r == 0)
        tell_verdict(study, session, &verdict);
    return r;
}

static int write_new_file(const char *path, Span text, Error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        int r = error_sys(err, -errno, "cannot create %s", path);
        err->status = STATUS_USAGE;
        return error_fix(err, r, "Name a new file in a folder that exists. None is overwritten.");
    }
    int r = write_all(fd, text.data, text.size);
    if (r < 0) {
        unlink(path);
        return error_sys(err, r, "cannot write %s", path);
    }
    notice("wrote the proposal to %s. Read it before you use it", path);
    return 0;
}

static int propose(Study *study, const Arguments *arguments, Error *err)
{
    AUTO_FREE char *source =
        study->session_count > 1
            ? xasprintf("%zu sessions, up to %s.", study->session_count, study->latest)
            : xasprintf("the session %s.", study->latest);
    AUTO_PROPOSAL Proposal proposal = {0};
    int r = lesson_propose(study->lesson, source, &proposal, err);
    if (r < 0)
        return r;
    Span text = buf_span(arguments_have(arguments, "json") ? &proposal.json : &proposal.text);
    const char *output = arguments_value(arguments, "output");
    return output ? write_new_file(output, text, err) : command_print(text, err);
}

static int learn(const Arguments *arguments, Error *err)
{
    AUTO(study_free) Study study = {0};
    int r = log_select(arguments, &study.selection, err);
    if (r == 0)
        r = begin(&study, err);
    if (r == 0)
        r = key_set_add_own(&study.trusted, err);
    for (size_t i = 0; r == 0 && i < study.selection.sessions.count; i++) {
        const char *session = study.selection.sessions.items[i];
        Verifier *verifier = verifier_new(&study.trusted, session);
        r = read_record(&study, session, verifier, err);
        verifier_free(verifier);
    }
    if (r == 0 && study.status == 0)
        lesson_read_policy_file(study.lesson);
    if (r == 0)
        r = propose(&study, arguments, err);
    return r < 0 ? r : study.status;
}

const Command COMMAND_LEARN = {
    .syntax = {.name = "learn",
               .max_operands = 1,
               .flags = {{"server", "Learn from all sessions of the server with that name", "NAME"},
                         {"all", "Learn from every session, if all are of one server"},
                         {"output", "Write to a new file", "FILE"},
                         {"json", "Print the policy and its marks as one JSON object"}}},
    .usage = "[SESSION] [--server NAME] [--all] [--output FILE] [--json]",
    .summary = "Propose the narrowest policy for what a session did",
    .details = "SESSION is an id, or enough of its start or end. The default is the latest.\n"
               "The proposal never allows more than that session's policy did. What was denied\n"
               "is commented out. Exits with 1 if a record does not verify.\n",
    .run = learn,
    .fail = command_fail_plainly,
};
