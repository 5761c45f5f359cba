/* describe TEMPLATE_FOLDER OUTPUT_FOLDER */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "describe.h"

enum {
    MAX_TEMPLATE_BYTES = 1024 * 1024
};

typedef struct {
    const char *templates;
    const char *outputs;
    StrList fillings; /* as @MARK@=TEXT */
} Job;

static void job_free(Job *job)
{
    strlist_free(&job->fillings);
}

/* Empties `text`. */
static void define(Job *job, const char *mark, Buf *text)
{
    AUTO_FREE char *taken = buf_take(text);
    AUTO_FREE char *assignment = xasprintf("%s=%s", mark, taken);
    strlist_set_variable(&job->fillings, assignment);
}

static int fill(const Job *job, const char *source, Buf *out, Error *err)
{
    AUTO_FREE char *path = path_join(job->templates, source);
    AUTO_BUF Buf text = {0};
    int r = file_read(path, MAX_TEMPLATE_BYTES, &text, err);
    for (const char *at = buf_span(&text).data; r >= 0 && *at;) {
        AUTO_FREE char *mark = xstrndup(at, *at == '@' ? strcspn(at + 1, "@") + 2 : 1);
        const char *filling = *at == '@' ? strlist_get_variable(&job->fillings, mark) : NULL;
        buf_add(out, filling ?: at, filling ? strlen(filling) : 1);
        at += filling ? strlen(mark) : 1;
    }
    return r < 0 ? r : 0;
}

static int save(const Job *job, const char *name, const Buf *text, Error *err)
{
    AUTO_FREE char *path = path_join(job->outputs, name);
    int r = file_replace(path, buf_span(text), err);
    if (r >= 0 && chmod(path, 0644) < 0)
        r = error_sys(err, -errno, "cannot set the mode of %s", path);
    return r < 0 ? r : 0;
}

static int save_filled(const Job *job, const char *source, const char *name, Error *err)
{
    AUTO_BUF Buf text = {0};
    int r = fill(job, source, &text, err);
    return r < 0 ? r : save(job, name, &text, err);
}

static int save_command_pages(const Job *job, const Command *const *commands, Error *err)
{
    int r = 0;
    for (; r == 0 && commands && *commands; commands++) {
        AUTO_FREE char *name = xasprintf("man1/fourwalls-%s.1", (*commands)->syntax.name);
        for (char *at = name; (at = strchr(at, ' '));)
            *at = '-';
        AUTO_BUF Buf text = {0};
        man_command_page(*commands, &text);
        r = save(job, name, &text, err) ?: save_command_pages(job, (*commands)->verbs, err);
    }
    return r;
}

static int save_pages(Job *job, Error *err)
{
    /* Anew, so that a command that is gone leaves no page. */
    AUTO_FREE char *folder = path_join(job->outputs, "man1");
    (void)tree_remove(AT_FDCWD, folder);
    if (mkdir(folder, 0755) < 0 || chmod(folder, 0755) < 0)
        return error_sys(err, -errno, "cannot make %s", folder);

    AUTO_BUF Buf text = {0};
    buf_add_text(&text, FOURWALLS_VERSION);
    define(job, "@VERSION@", &text);
    man_command_list(&text);
    man_example(NULL, &text);
    buf_truncate(&text, text.size - 1);
    define(job, "@COMMANDS@", &text);
    man_policy_keys(&text);
    buf_truncate(&text, text.size - 1);
    define(job, "@KEYS@", &text);
    int r = save_filled(job, "fourwalls.1.in", "man1/fourwalls.1", err);
    if (r == 0)
        r = save_filled(job, "fourwalls-policy.5.in", "fourwalls-policy.5", err);
    return r < 0 ? r : save_command_pages(job, COMMANDS, err);
}

/* For a mark between single quotes, in which fish alone has escapes. */
static void define_quoted(Job *job, const char *mark, const Buf *text, bool for_fish)
{
    AUTO_BUF Buf quoted = {0};
    for (const char *at = buf_span(text).data; *at; at++) {
        if (*at == '\'')
            buf_add_text(&quoted, for_fish ? "\\'" : "'\\''");
        else if (*at == '\\' && for_fish)
            buf_add_text(&quoted, "\\\\");
        else
            buf_add_byte(&quoted, *at);
    }
    define(job, mark, &quoted);
}

static int save_completions(Job *job, Error *err)
{
    AUTO_BUF Buf table = {0};
    AUTO_BUF Buf script = {0};
    completion_table(&table);
    define_quoted(job, "@TABLE@", &table, false);
    int r = fill(job, "complete.sh", &script, err);
    define_quoted(job, "@SCRIPT@", &script, false);
    define_quoted(job, "@FISH_SCRIPT@", &script, true);
    if (r == 0)
        r = save_filled(job, "bash.sh", "fourwalls", err);
    if (r == 0)
        r = save_filled(job, "zsh.in", "_fourwalls", err);
    return r < 0 ? r : save_filled(job, "fish.in", "fourwalls.fish", err);
}

int main(int argc, char **argv)
{
    Error err;
    if (argc != 3) {
        (void)error_usage(&err, -EINVAL, "usage: describe TEMPLATE_FOLDER OUTPUT_FOLDER");
        return error_print(&err);
    }
    AUTO(job_free) Job job = {argv[1], argv[2]};
    AUTO_BUF Buf schema = {0};
    schema_write(&schema);
    int r = save(&job, "policy.schema.json", &schema, &err);
    if (r == 0)
        r = save_pages(&job, &err);
    if (r == 0)
        r = save_completions(&job, &err);
    return r < 0 ? error_print(&err) : 0;
}
