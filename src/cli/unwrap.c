#include <errno.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/prompt.h"
#include "base/text.h"
#include "cli/command.h"
#include "clients/restore.h"

typedef struct {
    ClientConfig config;
    RestorePlan plan;
    Error failure; /* its code is 0 if there is none */
    bool is_done;
} UnwrapFile;

typedef struct {
    UnwrapFile *files;
    size_t count;
    size_t planned; /* servers */
    size_t done;
    bool has_failure;
} Unwrapping;

static void unwrapping_free(Unwrapping *all)
{
    for (size_t i = 0; i < all->count; i++) {
        client_config_free(&all->files[i].config);
        restore_plan_free(&all->files[i].plan);
    }
    free(all->files);
}

static void fail_file(Unwrapping *all, UnwrapFile *file, const Error *err)
{
    file->failure = *err;
    all->has_failure = true;
    error_print(err);
}

static bool is_repeat(const Unwrapping *all, const UnwrapFile *file)
{
    for (const UnwrapFile *other = all->files; other < file; other++)
        if (other->config.real && strcmp(other->config.real, file->config.real) == 0)
            return true;
    return false;
}

static void plan_file(Unwrapping *all, const char *path, const StrList *names)
{
    UnwrapFile *file = ARRAY_PUSH(all->files, all->count);
    Error err;
    int r = client_config_read(path, &file->config, &err);
    if (r == 0 && !is_repeat(all, file))
        r = restore_plan(&file->config, names, &file->plan, &err);
    size_t count = restore_plan_count(&file->plan);
    if (r == 0 && count > 0)
        r = client_config_check_writable(&file->config, &err);
    if (r < 0)
        fail_file(all, file, &err);
    all->planned += r < 0 ? 0 : count;
    all->has_failure |= count < file->plan.count;
}

static bool has_server(const Unwrapping *all, const char *name)
{
    for (size_t i = 0; i < all->count; i++)
        for (size_t k = 0; k < all->files[i].config.count; k++)
            if (strcmp(all->files[i].config.entries[k].name, name) == 0)
                return true;
    return false;
}

static int plan_all(const Arguments *arguments, Unwrapping *all, Error *err)
{
    AUTO_STRLIST StrList paths = {0};
    AUTO_STRLIST StrList names = {0};
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    strlist_add_all(&paths, arguments->operands.items);
    arguments_values(arguments, "server", &names);
    int r = paths.count > 0 ? 0 : client_configs_find(cwd, &paths, err);
    if (r < 0)
        return r;
    STRLIST_FOREACH (path, &paths)
        plan_file(all, path, &names);
    STRLIST_FOREACH (name, &names) {
        if (has_server(all, name))
            continue;
        r = error_usage(err, -ENOENT, "no config has a server named \"%.200s\"", name);
        return error_fix(err, r, "To see those that are wrapped, run: fourwalls unwrap --dry-run");
    }
    return 0;
}

static void add_plan(const UnwrapFile *file, Buf *out)
{
    buf_add_span(out, buf_span(&file->plan.diff));
    for (size_t i = 0; i < file->plan.count; i++) {
        const Restoration *item = &file->plan.items[i];
        const char *name = file->config.entries[item->entry].name;
        AUTO_STRLIST StrList lines = {0};
        if (item->problem)
            strlist_take(&lines, xasprintf("%s in %s stays wrapped: %s. %s", name,
                                           file->config.path, item->problem, item->fix));
        STRLIST_FOREACH (remark, &item->remarks)
            strlist_take(&lines, xasprintf("%s: %s", name, remark));
        STRLIST_FOREACH (line, &lines) {
            text_escape(out, span_of(line), TEXT_ONE_LINE);
            buf_add_byte(out, '\n');
        }
    }
    if (file->plan.count > 0)
        buf_add_byte(out, '\n');
}

static void add_member(Buf *out, const char *lead, const char *text)
{
    buf_add_text(out, lead);
    if (text && *text)
        jspan_quote(out, span_of(text));
    else
        buf_add_text(out, "null");
}

static void add_server_json(const UnwrapFile *file, const Restoration *item, Buf *out)
{
    const ClientEntry *entry = &file->config.entries[item->entry];
    add_member(out, "{\"name\":", entry->name);
    add_member(out, ",\"project\":", entry->project);
    add_member(out, ",\"status\":",
               item->problem        ? "left"
               : file->failure.code ? "failed"
               : file->is_done      ? "unwrapped"
                                    : "planned");
    add_member(out, ",\"reason\":", item->problem);
    add_member(out, ",\"fix\":", item->fix);
    buf_add_text(out, ",\"notes\":[");
    for (size_t i = 0; i < item->remarks.count; i++)
        add_member(out, i > 0 ? "," : "", item->remarks.items[i]);
    buf_add_text(out, "]}");
}

static void add_json(const Unwrapping *all, Buf *out)
{
    buf_add_text(out, "{\"configs\":[");
    for (size_t i = 0; i < all->count; i++) {
        const UnwrapFile *file = &all->files[i];
        add_member(out, i > 0 ? ",{\"path\":" : "{\"path\":", file->config.path);
        add_member(out, ",\"client\":", file->config.client ? file->config.client->id : NULL);
        add_member(out, ",\"reason\":", file->failure.text);
        add_member(out, ",\"fix\":", file->failure.fix);
        add_member(out, ",\"diff\":", file->plan.diff.data);
        buf_add_text(out, ",\"servers\":[");
        for (size_t k = 0; k < file->plan.count; k++) {
            buf_add_text(out, k > 0 ? "," : "");
            add_server_json(file, &file->plan.items[k], out);
        }
        buf_add_text(out, "]}");
    }
    buf_add_text(out, "]}\n");
}

/* Returns whether to go ahead. */
static int ask(const Arguments *arguments, Unwrapping *all, Error *err)
{
    if (all->planned == 0) {
        notice("%s",
               all->has_failure ? "changed nothing."
               : all->count == 0
                   ? "found no config of an MCP client. To name one, run: fourwalls unwrap CONFIG"
                   : "nothing is left to do: found no wrapped server.");
        return false;
    }
    if (arguments_have(arguments, "dry-run")) {
        notice("changed nothing, since this is a dry run.");
        return false;
    }
    if (arguments_have(arguments, "yes"))
        return true;
    if (arguments_have(arguments, "json") || !prompt_is_possible(STDOUT_FILENO)) {
        notice("changed nothing, since it cannot ask here. To go ahead, add: --yes");
        all->has_failure = true;
        return false;
    }
    AUTO_FREE char *question =
        xasprintf("Run %zu server%s without a sandbox, with any tokens back in the config? [y/N] ",
                  all->planned, all->planned == 1 ? "" : "s");
    int reply = prompt_ask(STDOUT_FILENO, question, err);
    if (reply >= 0 && reply != PROMPT_YES)
        notice("changed nothing. To unwrap only some, add: --server NAME");
    return reply < 0 ? reply : reply == PROMPT_YES;
}

static void apply_all(Unwrapping *all)
{
    for (size_t i = 0; i < all->count; i++) {
        UnwrapFile *file = &all->files[i];
        if (file->failure.code)
            continue;
        Error err;
        file->is_done = restore_apply(&file->config, &file->plan, &err) == 0;
        if (file->is_done)
            all->done += restore_plan_count(&file->plan);
        else
            fail_file(all, file, &err);
    }
    if (all->done == 0)
        return;
    notice("unwrapped %zu server%s. Restart the client for that to take effect.", all->done,
           all->done == 1 ? "" : "s");
    notice("the policies and stored secrets stay. To see the secrets, run: fourwalls secret list");
}

static int unwrap(const Arguments *arguments, Error *err)
{
    bool json = arguments_have(arguments, "json");
    AUTO(unwrapping_free) Unwrapping all = {0};
    int r = plan_all(arguments, &all, err);
    if (r < 0)
        return r;
    AUTO_BUF Buf out = {0};
    for (size_t i = 0; !json && i < all.count; i++)
        if (!all.files[i].failure.code)
            add_plan(&all.files[i], &out);
    /* A reader that has gone must not turn the work into a silent success. */
    r = command_print(buf_span(&out), err);
    if (r == 0 || r == -EPIPE)
        r = ask(arguments, &all, err);
    if (r < 0)
        return r;
    if (r > 0)
        apply_all(&all);
    buf_free(&out);
    if (json)
        add_json(&all, &out);
    r = command_print(buf_span(&out), err);
    return r < 0 && r != -EPIPE ? r : all.has_failure ? STATUS_FAILED : 0;
}

const Command COMMAND_UNWRAP = {
    .syntax = {.name = "unwrap",
               .max_operands = SIZE_MAX,
               .flags = {{"yes", "Go ahead unasked"},
                         {"dry-run", "Show what it would do, and change nothing"},
                         {"json", "Print a JSON object, and ask nothing"},
                         {"server", "Only this server; may be repeated", "NAME"}}},
    .usage = "[CONFIG...] [options]",
    .summary = "Restore the entries that wrap changed",
    .details =
        "Without CONFIG it finds your configs, and those of the project in this folder. It shows\n"
        "the diff and asks. The servers then run without a sandbox, and their tokens are back in\n"
        "the file. Edits made since wrap stay, and so do the policies and stored secrets.\n",
    .run = unwrap,
    .fail = command_fail_plainly,
};
