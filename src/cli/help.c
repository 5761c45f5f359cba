#include "cli/help.h"

#include "base/alloc.h"
#include "cli/guide.h"

static void add_option(Buf *out, const char *name, const char *value_name, const char *help)
{
    AUTO_FREE char *spelled = xasprintf("--%s %s", name, value_name ?: "");
    buf_printf(out, "  %-22s %s\n", spelled, help);
}

static void add_policy_options(Buf *out)
{
    for (const Option *option = OPTIONS; option->name; option++) {
        const char *heading = guide_option_heading(option);
        if (heading)
            buf_printf(out, "\n%s:\n", heading);
        add_option(out, option->name, option->value_name, option->help);
    }
}

static void add_example(const Command *command, Buf *out)
{
    const char *line = guide_example(command);
    buf_add_text(out, line ? "\nExample:\n" : "");
    for (; line && *line; line = strchr(line, '\n') + 1)
        buf_printf(out, "  %.*s\n", (int)strcspn(line, "\n"), line);
}

void help_overview(Buf *out)
{
    static const char *const USUAL[] = {"read", "write", "allow", "secret", "policy"};
    buf_add_text(out, "fourwalls runs an untrusted MCP server in a disposable microVM.\n\n"
                      "Usage: fourwalls SUBCOMMAND [options]\n"
                      "       fourwalls run [options] -- COMMAND...\n"
                      "       fourwalls --version\n");
    for (const char *const *topic = GUIDE_TOPICS; *topic; topic++) {
        buf_printf(out, "\n%s:\n", *topic);
        for (const Command *const *command = COMMANDS; *command; command++)
            if (guide_topic(*command) == *topic)
                buf_printf(out, "  %-9s %s\n", (*command)->syntax.name, (*command)->summary);
    }
    buf_add_text(out, "\nA server gets none of your files, variables or network until you grant "
                      "them:\n");
    for (size_t i = 0; i < COUNT_OF(USUAL); i++) {
        const Option *option = option_find(USUAL[i]);
        add_option(out, option->name, option->value_name, option->help);
    }
    add_example(NULL, out);
    buf_add_text(out, "\nFor all options of a subcommand, run: fourwalls help SUBCOMMAND\n");
}

void help_command(const Command *command, Buf *out)
{
    const Syntax *syntax = &command->syntax;
    buf_printf(out, "Usage: fourwalls %s %s\n\n%s.\n%s", syntax->name, command->usage,
               command->summary, command->details);
    add_example(command, out);
    buf_add_text(out, "\nOptions:\n");
    for (const Flag *flag = syntax->flags; flag->name; flag++)
        add_option(out, flag->name, flag->value_name, flag->help);
    add_option(out, "help", NULL, "Show this text");
    if (syntax->takes_policy)
        add_policy_options(out);
    if (command->verbs)
        buf_add_text(out, "\nSee also, each with its own --help:\n");
    for (const Command *const *verb = command->verbs; verb && *verb; verb++)
        buf_printf(out, "  %-22s %s\n", (*verb)->syntax.name, (*verb)->summary);
}
