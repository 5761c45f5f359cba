#include <errno.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/prompt.h"
#include "cli/command.h"
#include "cli/wrap_switch.h"
#include "cli/wrap_view.h"

static size_t count_unread(const WrapPlan *plan)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++)
        count += plan->files[i].reason != NULL;
    return count;
}

/* An entry that cannot be converted is a failure only if it was asked for by name. */
static int status_of(const Arguments *arguments, const WrapPlan *plan)
{
    bool refused = arguments_have(arguments, "server") && wrap_plan_count(plan, WRAP_LEFT) > 0;
    bool failed = refused || count_unread(plan) > 0 || wrap_plan_count(plan, WRAP_FAILED) > 0;
    return failed ? STATUS_FAILED : 0;
}

static void tell_of_no_work(const WrapPlan *plan)
{
    size_t left = wrap_plan_count(plan, WRAP_LEFT) + wrap_plan_count(plan, WRAP_FAILED);
    if (plan->count == 0)
        notice("found no config of an MCP client. To name one, run: fourwalls wrap CONFIG");
    else if (left + count_unread(plan) > 0)
        notice("nothing is left that it can wrap.");
    else if (wrap_plan_count(plan, WRAP_ALREADY) > 0)
        notice("nothing is left to do: every server is wrapped.");
    else
        notice("nothing is left to do: the configs have no servers.");
}

static void warn_of_build_folder(const char *program)
{
    AUTO_FREE char *folder = path_parent(program);
    AUTO_FREE char *marker = path_join(folder, "build.ninja");
    if (access(marker, F_OK) == 0)
        notice("the entries will start %s, and fail if that build is removed. To avoid that, run "
               "make install, and wrap with the installed program.",
               program);
}

/* Returns PROMPT_YES, PROMPT_NO, or PROMPT_SKIPPED if nobody could be asked. */
static int get_consent(const Arguments *arguments, size_t count, Error *err)
{
    if (arguments_have(arguments, "dry-run")) {
        notice("changed nothing, since this is a dry run.");
        return PROMPT_NO;
    }
    if (arguments_have(arguments, "yes"))
        return PROMPT_YES;
    if (arguments_have(arguments, "json") || !prompt_is_possible(STDOUT_FILENO)) {
        notice("changed nothing, since it cannot ask here. To go ahead, add: --yes");
        return PROMPT_SKIPPED;
    }
    AUTO_FREE char *question = xasprintf("Wrap %zu server%s? [y/N] ", count, count == 1 ? "" : "s");
    int reply = prompt_ask(STDOUT_FILENO, question, err);
    if (reply < 0 || reply == PROMPT_YES)
        return reply;
    notice("changed nothing. To wrap only some, add: --server NAME");
    return PROMPT_NO;
}

/* A reader that has gone must not turn the work into a silent success. */
static int print(Buf *text, Error *err)
{
    int r = command_print(buf_span(text), err);
    buf_free(text);
    return r == -EPIPE ? 0 : r;
}

static int wrap(const Arguments *arguments, Error *err)
{
    bool json = arguments_have(arguments, "json");
    bool colour = wrap_view_has_colour();
    int store = kept_in_parse(arguments_value(arguments, "store"), err);
    AUTO(wrap_plan_free) WrapPlan plan = {0};
    int r = store < 0 ? store : wrap_plan_make(arguments, &plan, err);
    if (r < 0)
        return r;
    AUTO_BUF Buf out = {0};
    if (!json)
        wrap_view_plan(&plan, colour, &out);
    r = print(&out, err);
    if (r < 0)
        return r;

    size_t count = wrap_plan_count(&plan, WRAP_PLANNED);
    if (count == 0)
        tell_of_no_work(&plan);
    else
        warn_of_build_folder(plan.program);
    int reply = count == 0 ? PROMPT_NO : get_consent(arguments, count, err);
    if (reply < 0)
        return reply;
    if (reply == PROMPT_YES)
        wrap_switch_all(&plan, store, !arguments_have(arguments, "no-prepare"));
    if (json)
        wrap_view_json(&plan, &out);
    else if (reply == PROMPT_YES)
        wrap_view_outcome(&plan, colour, &out);
    int status = reply == PROMPT_SKIPPED ? STATUS_FAILED : status_of(arguments, &plan);
    return print(&out, err) ?: status;
}

const Command COMMAND_WRAP = {
    .syntax = {.name = "wrap",
               .max_operands = SIZE_MAX,
               .flags = {{"yes", "Go ahead unasked"},
                         {"dry-run", "Show what it would do, and change nothing"},
                         {"json", "Print a JSON object, and ask nothing"},
                         {"server", "Only this server; may be repeated", "NAME"},
                         {"isolation", "Put this tier into each entry", "TIER"},
                         {"no-prepare", "Switch without installing or trying the servers"},
                         {"store", "Keep tokens in the keyring, or in a file", "WHERE"}}},
    .usage = "[CONFIG...] [options]",
    .summary = "Move the servers in your clients' configs into sandboxes",
    .details =
        "Without CONFIG it finds your configs, and those of the project in this folder. It shows\n"
        "what each server can reach today and afterwards, and asks. Then it moves the tokens to\n"
        "the secret store, writes a policy for each server, tries it in the sandbox, and changes\n"
        "its entry. To take that back, run: fourwalls unwrap\n",
    .run = wrap,
    .fail = command_fail_plainly,
};
