#include "files/record.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"

enum {
    /* A longer one would be cut off, and no longer safe to paste. */
    MAX_SUGGESTED_BYTES = 600
};

static const struct {
    const char *name;
    const char *phrase;
} OPS[] = {
    [OP_LOOKUP] = {"lookup", "access to"},
    [OP_READ] = {"read", "to read"},
    [OP_LIST] = {"list", "to list"},
    [OP_WRITE] = {"write", "a write to"},
    [OP_TRUNCATE] = {"truncate", "a write to"},
    [OP_CHMOD] = {"chmod", "a change to"},
    [OP_TOUCH] = {"touch", "a change to"},
    [OP_CREATE] = {"create", "a write to"},
    [OP_MKDIR] = {"mkdir", "to make"},
    [OP_SYMLINK] = {"symlink", "a link at"},
    [OP_LINK] = {"link", "a link at"},
    [OP_REMOVE] = {"remove", "to remove"},
    [OP_RENAME] = {"rename", "a change to"},
};

typedef struct {
    Bar bar;
    int code;
    const char *reason; /* for the record */
    const char *why;    /* for the user */
    bool grantable;
} Refusal;

/* The first that applies is given. */
static const Refusal REFUSALS[] = {
    {BAR_PRIVATE, EACCES, "private to fourwalls", "No server may use fourwalls' own folders.",
     false},
    {BAR_SECRET, EACCES, "hidden name", "Names that usually hold credentials are hidden.", true},
    {BAR_SHORT_NAME, EACCES, "short name",
     "On some disks a name of this form stands for a longer one, so it is hidden.", true},
    {BAR_READ_ONLY, EROFS, "read-only grant", "It was granted with --read, which forbids changes.",
     true},
    {BAR_OBEYED, EACCES, "read-only name",
     "Programs on the host run or obey this path unasked, so it is read-only.", true},
    {BAR_LINKED, EACCES, "has other hard links",
     "The file has other hard links, which would change with it.", true},
    {BAR_REPOSITORY, EACCES, "makes or unmakes a git repository",
     "That would make or unmake a git repository, whose settings git obeys. Do it on the host.",
     false},
    {BAR_ANCHOR | BAR_PINNED, EACCES, "holds a protected path",
     "That would move a protected or granted path into or out of place. Do it on the host.", false},
    {BAR_STAGE_QUOTA, EDQUOT, "stage quota reached",
     "This session has staged as much as it may. Apply or discard its changes, or raise the limit "
     "with --stage-quota SIZE.",
     false},
    {BAR_STAGE_FULL, EDQUOT, "too many staged changes",
     "This session has staged as many changes as it can. Apply or discard them.", false},
    {BAR_NO_SPACE, ENOSPC, "disk nearly full",
     "It would leave the host's disk nearly full. Free some space there.", false},
    {BAR_UNDO_QUOTA, EDQUOT, "undo quota reached",
     "This session has kept as much for undo as it may. Restart the server to begin afresh, raise "
     "the limit with --undo-quota SIZE, or turn undo off with --no-undo.",
     false},
    {BAR_UNDO_SPACE, ENOSPC, "no room for undo",
     "The disk that keeps what is overwritten is nearly full. Free some space there, for instance "
     "with fourwalls gc, or turn undo off with --no-undo.",
     false},
    {BAR_UNDO_FAILED, EACCES, "cannot be kept for undo",
     "What it would destroy cannot be read or kept, so it could not be undone. Do it on the host, "
     "or turn undo off with --no-undo.",
     false},
};

static void report(const Recorder *recorder, const Action *action, const char *denial)
{
    recorder->reporter.file(&(FileReport){
        .op = span_of(OPS[action->op].name),
        .path = span_of(spot_known_path(action->spot)),
        .to = span_of(action->to ?: ""),
        .denial = span_of(denial),
    });
}

void record_allowed(Recorder *recorder, const Action *action)
{
    if (action->spot->origin && !recorder->muted)
        report(recorder, action, "");
}

/* Appends the narrowest option that would allow `op`. */
static void suggest(Buf *fix, Op op, const Spot *spot, Bars bars)
{
    struct stat st;
    bool exists = spot_stat(spot, &st) == 0;
    bool of_folder = bars == BAR_READ_ONLY &&
                     (op >= OP_CREATE ||
                      (op > OP_LIST && exists && S_ISREG(st.st_mode) && !spot->share->file_name));
    bool moves = op == OP_REMOVE || op == OP_RENAME;
    bool is_new_git = !exists && strcmp(path_name(spot->host), ".git") == 0;
    AUTO_FREE char *path = of_folder ? path_parent(spot->host) : xstrdup(spot->host);
    AUTO_FREE char *word = text_shell_word(path);
    /* Only a folder can be staged. */
    bool is_folder = of_folder || (exists && S_ISDIR(st.st_mode));
    bool stages =
        op > OP_LIST && is_folder && (bars == BAR_READ_ONLY || spot->share->kind == SHARE_STAGE);
    const char *option = op <= OP_LIST ? "--read" : stages ? "--stage" : "--write";
    bool is_whole = strcmp(path, spot->share->source) == 0;

    if (is_new_git || op == OP_SYMLINK || (moves && exists && !S_ISREG(st.st_mode))) {
        if (!of_folder) {
            buf_add_text(fix, " Do it on the host.");
            return;
        }
    }
    if (strlen(word) > MAX_SUGGESTED_BYTES)
        buf_printf(fix, " To allow it, grant that path with %s.", option);
    else if (op > OP_LIST && is_whole && share_is_mapped(spot->origin))
        buf_printf(fix,
                   " To allow changes%s, take any ro off its mount, and in place of any --read "
                   "give: %s %s",
                   stages ? " that you review first" : "", option, word);
    else if (op > OP_LIST && is_whole)
        buf_printf(fix, " To allow changes%s, replace that with: %s %s",
                   stages ? " that you review first" : "", option, word);
    else if (exists || of_folder)
        buf_printf(fix, " To allow it, add: %s %s", option, word);
    else
        buf_printf(fix, " To allow it, create it first, then add: %s %s", option, word);
}

static void explain(const Recorder *recorder, Op op, const Spot *spot, const Refusal *refusal,
                    Bars bars)
{
    AUTO_BUF Buf fix = {0};
    buf_add_text(&fix, refusal->why);
    if (refusal->grantable)
        suggest(&fix, op, spot, bars & BARS_WRITING);
    Error hint;
    error_record(&hint, -refusal->code, "refused %s %s", OPS[op].phrase, spot->guest);
    error_advise(&hint, "%s", fix.data);
    recorder->reporter.hint(&hint);
}

int record_denied(Recorder *recorder, const Action *action, const Spot *barred, Bars bars)
{
    const Refusal *refusal = REFUSALS;
    while (!(refusal->bar & bars) && refusal < REFUSALS + COUNT_OF(REFUSALS) - 1)
        refusal++;
    if (action->spot->origin && barred->origin && !recorder->muted) {
        report(recorder, action, refusal->reason);
        explain(recorder, action->op, barred, refusal, bars);
    }
    return -refusal->code;
}
