#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"
#include "describe.h"

/* What a word in capitals stands for: after one option or command, or else anywhere. */
static const struct {
    const char *owner;
    const char *word;
    const char *source;
} SOURCES[] = {
    {"policy", "NAME", ":policies"}, {"policies", "NAME", ":policies"},
    {"secret", "NAME", ":secrets"},  {"secret", "NAME@HOST", ":secrets@"},
    {"server", "NAME", ":servers"},  {"stop", "SESSION", ":running"},
    {"image", "REF", ":files"},      {NULL, "SESSION", ":sessions"},
    {NULL, "POLICY", ":policies"},   {NULL, "FILE", ":files"},
    {NULL, "PATH", ":files"},        {NULL, "CONFIG", ":files"},
    {NULL, "DIR", ":folders"},
};

static const char *source_of(const char *owner, const char *word)
{
    for (size_t i = 0; i < COUNT_OF(SOURCES); i++)
        if (strcmp(SOURCES[i].word, word) == 0 && strcmp(SOURCES[i].owner ?: owner, owner) == 0)
            return SOURCES[i].source;
    return islower((unsigned char)word[0]) ? word : ":text";
}

/* `spelled` is as in a usage line, such as "SESSION|FILE". */
static void add_sources(const char *owner, const char *spelled, StrList *values)
{
    AUTO_STRLIST StrList words = {0};
    words_split(spelled, "|", &words);
    STRLIST_FOREACH (word, &words)
        if (!strlist_has(values, source_of(owner, word)))
            strlist_add(values, source_of(owner, word));
}

static void add_row(Buf *out, const char *line, const char *word, const StrList *values,
                    const char *help)
{
    buf_printf(out, "%s\t%s\t", line, word);
    for (size_t i = 0; i < values->count; i++)
        buf_printf(out, "%s%s", i > 0 ? " " : "", values->items[i]);
    buf_printf(out, "\t%s\n", help);
}

static void add_option(Buf *out, const char *line, const Flag *flag)
{
    AUTO_FREE char *word = xasprintf("--%s", flag->name);
    AUTO_STRLIST StrList values = {0};
    choices_add(flag->name, flag->value_name, &values);
    /* There it is an entry of a client's config, which has another name than its records. */
    bool names_entry = strcmp(flag->name, "server") == 0 && text_ends_with(line, "wrap");
    if (flag->value_name && values.count == 0)
        add_sources(names_entry ? "entry" : flag->name, flag->value_name, &values);
    add_row(out, line, word, &values, flag->help);
}

static bool takes_value(const Syntax *syntax, const char *word)
{
    for (const Flag *flag = syntax->flags; flag->name; flag++)
        if (flag->value_name && text_starts_with(word, "--") && strcmp(word + 2, flag->name) == 0)
            return true;
    return false;
}

/* Reads one form of a usage line, such as "[SESSION] [PATH...] [--call N]". */
static void read_form(const Syntax *syntax, const char *form, StrList *first, StrList *later)
{
    AUTO_STRLIST StrList words = {0};
    words_split(form, " ", &words);
    bool may_be_first = true;
    bool may_be_later = false;
    for (size_t i = 0; i < words.count && strcmp(words.items[i], "--") != 0; i++) {
        bool optional = words.items[i][0] == '[';
        bool repeats = strstr(words.items[i], "...") != NULL;
        char *word = words.items[i] + optional;
        word[strcspn(word, "].")] = '\0';
        i += takes_value(syntax, word);
        if (word[0] == '-' || strcmp(word, "options") == 0)
            continue;
        if (may_be_first)
            add_sources(syntax->name, word, first);
        if (may_be_later || repeats)
            add_sources(syntax->name, word, later);
        may_be_first &= optional;
        may_be_later = true;
    }
}

static void add_operands(Buf *out, const char *line, const Command *command)
{
    AUTO_STRLIST StrList forms = {0};
    AUTO_STRLIST StrList first = {0};
    AUTO_STRLIST StrList later = {0};
    words_split(command->usage, " | ", &forms);
    STRLIST_FOREACH (form, &forms)
        read_form(&command->syntax, form, &first, &later);
    add_row(out, line, ":first", &first, "");
    add_row(out, line, ":later", &later, "");
}

static void add_command(Buf *out, const char *parent, const Command *command)
{
    const Syntax *syntax = &command->syntax;
    const char *space = strrchr(syntax->name, ' ');
    AUTO_FREE char *line = xasprintf("fourwalls %s", syntax->name);
    buf_printf(out, "%s\t%s\t:verb\t%s\n", parent, space ? space + 1 : syntax->name,
               command->summary);
    for (const Flag *flag = syntax->flags; flag->name; flag++)
        add_option(out, line, flag);
    for (const Option *option = OPTIONS; syntax->takes_policy && option->name; option++)
        add_option(out, line, &(Flag){option->name, option->help, option->value_name});
    add_option(out, line, &(Flag){"help", "Show the usage"});
    if (syntax->takes_policy)
        buf_printf(out, "%s\t--\t:command\tThe server's command follows\n", line);
    add_operands(out, line, command);
    for (const Command *const *verb = command->verbs; verb && *verb; verb++)
        add_command(out, line, *verb);
}

void completion_table(Buf *out)
{
    add_option(out, "fourwalls", &(Flag){"help", "Show the usage"});
    add_option(out, "fourwalls", &(Flag){"version", "Show the version"});
    buf_add_text(out, "fourwalls\thelp\t:verb\tShow the usage of a subcommand\n");
    for (const Command *const *command = COMMANDS; *command; command++)
        add_command(out, "fourwalls", *command);
}
