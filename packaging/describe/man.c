#include <ctype.h>

#include "base/alloc.h"
#include "cli/guide.h"
#include "describe.h"
#include "policy/tool_options.h"

/* roff would set these as typography, which no shell takes when it is pasted. */
static void add_text(Buf *out, const char *text)
{
    static const char *const ESCAPES[128] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
    };
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at == '.' && out->size > 0 && out->data[out->size - 1] == '\n')
            buf_add_text(out, "\\&");
        if (*at < COUNT_OF(ESCAPES) && ESCAPES[*at])
            buf_add_text(out, ESCAPES[*at]);
        else
            buf_add_byte(out, *at);
    }
}

static void add_between(Buf *out, const char *before, const char *text, const char *after)
{
    buf_add_text(out, before);
    add_text(out, text);
    buf_add_text(out, after);
}

static void add_page_name(Buf *out, const Command *command)
{
    buf_add_text(out, "fourwalls\\-");
    for (const char *at = command->syntax.name; *at; at++)
        add_text(out, (char[]){*at == ' ' ? '-' : *at, '\0'});
}

static void add_command_item(Buf *out, const Command *command)
{
    buf_add_text(out, ".TP\n.BR ");
    add_page_name(out, command);
    add_between(out, " (1)\n", command->summary, ".\n");
}

static void add_choices(Buf *out, const char *name, const char *value_name)
{
    AUTO_STRLIST StrList words = {0};
    choices_add(name, value_name, &words);
    for (size_t i = 0; i < words.count; i++) {
        add_between(out, i == 0 ? "Values: \\fB" : "\\fB", words.items[i], "\\fR");
        buf_add_text(out, i + 1 < words.count ? ", " : ".\n");
    }
}

static void add_option(Buf *out, const char *name, const char *value_name, const char *help)
{
    add_between(out, ".TP\n\\fB\\-\\-", name, "\\fR");
    if (value_name)
        add_between(out, " \\fI", value_name, "\\fR");
    add_between(out, "\n", help, ".\n");
    add_choices(out, name, value_name);
}

static void add_options(Buf *out, const Syntax *syntax)
{
    buf_add_text(out, ".SH OPTIONS\n");
    for (const Flag *flag = syntax->flags; flag->name; flag++)
        add_option(out, flag->name, flag->value_name, flag->help);
    add_option(out, "help", NULL, "Show the usage");
    for (const Option *option = OPTIONS; syntax->takes_policy && option->name; option++) {
        const char *heading = guide_option_heading(option);
        if (heading)
            add_between(out, ".SS ", heading, "\n");
        add_option(out, option->name, option->value_name, option->help);
        if (option->kind != OPTION_SINGLE && option->kind != OPTION_SWITCH &&
            option->kind != OPTION_POLICY)
            buf_add_text(out, "It may be repeated.\n");
    }
}

/* An indented line is something to type, and keeps its shape. */
static void add_details(Buf *out, const char *details)
{
    AUTO_STRLIST StrList lines = {0};
    words_split(details, "\n", &lines);
    STRLIST_FOREACH (line, &lines)
        add_between(out, line[0] == ' ' ? ".EX\n" : "", line, line[0] == ' ' ? "\n.EE\n" : "\n");
}

void man_example(const Command *command, Buf *out)
{
    const char *example = guide_example(command);
    if (example)
        add_between(out, ".SH EXAMPLES\n.EX\n", example, ".EE\n");
}

void man_command_page(const Command *command, Buf *out)
{
    AUTO_BUF Buf title = {0};
    add_page_name(&title, command);
    for (size_t i = 0; i < title.size; i++)
        title.data[i] = (char)toupper((unsigned char)title.data[i]);
    buf_printf(out, ".TH %s 1 \"\" \"fourwalls %s\"\n.nh\n.ad l\n.SH NAME\n", title.data,
               FOURWALLS_VERSION);
    add_page_name(out, command);
    buf_printf(out, " \\- %c", tolower((unsigned char)command->summary[0]));
    add_between(out, "", command->summary + 1, "\n.SH SYNOPSIS\n");
    add_between(out, ".B fourwalls ", command->syntax.name, "\n");
    add_between(out, "", command->usage, command->usage[0] ? "\n" : "");
    add_between(out, ".SH DESCRIPTION\n", command->summary, ".\n");
    add_details(out, command->details);
    add_options(out, &command->syntax);
    buf_add_text(out, command->verbs ? ".SH COMMANDS\n" : "");
    for (const Command *const *verb = command->verbs; verb && *verb; verb++)
        add_command_item(out, *verb);
    man_example(command, out);
    buf_add_text(out, ".SH SEE ALSO\n.BR fourwalls (1),\n.BR fourwalls\\-policy (5)\n");
}

void man_command_list(Buf *out)
{
    for (const char *const *topic = GUIDE_TOPICS; *topic; topic++) {
        add_between(out, ".SS ", *topic, "\n");
        for (const Command *const *command = COMMANDS; *command; command++) {
            if (guide_topic(*command) != *topic)
                continue;
            add_command_item(out, *command);
            for (const Command *const *verb = (*command)->verbs; verb && *verb; verb++)
                add_command_item(out, *verb);
        }
    }
}

static char *shape_of(const Option *option)
{
    switch (option->kind) {
    case OPTION_LIST:
        return xasprintf("[\"%s\", ...]", option->value_name);
    case OPTION_VARIABLES:
        return xasprintf("[\"%s\", ...] or an object of the same", option->value_name);
    case OPTION_ENTRIES:
        return xasprintf("[\"%s\", ...] or {\"NAME\": {...}, ...}", option->value_name);
    case OPTION_TABLE:
        return xstrdup("{\"NAME\": {...}, ...}");
    case OPTION_SWITCH:
        return xstrdup("true or false");
    case OPTION_CHOICE:
    case OPTION_MEMBERS:
        return xstrdup(option->value_name);
    default:
        return xasprintf("\"%s\"", option->value_name);
    }
}

static void add_key(Buf *out, const Option *option)
{
    AUTO_FREE char *shape = shape_of(option);
    add_between(out, ".TP\n\\fB", option_key(option), "\\fR: ");
    add_between(out, "", shape, "\n");
    if (option->help)
        add_between(out, "", option->help, ".\n");
    add_choices(out, option->name, option->value_name);
    if (!option->keys)
        return;
    buf_add_text(out, ".RS\n");
    for (const Option *key = option->keys; key->name; key++)
        add_key(out, key);
    buf_add_text(out, ".RE\n");
}

void man_policy_keys(Buf *out)
{
    for (const Option *option = OPTIONS; option->name; option++) {
        const char *heading = guide_option_heading(option);
        if (heading)
            add_between(out, ".SS ", heading, "\n");
        if (option->kind != OPTION_POLICY)
            add_key(out, option);
    }
    buf_add_text(out, ".SS Rules for each tool\n");
    add_key(out, &TOOLS_KEY);
}
