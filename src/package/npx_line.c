#include "package/npx_line.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/path.h"

enum {
    MAX_PACKAGES = 32
};

/* These steer npx's questions, output and freshness checks, none of which happen here. */
static const char IDLE_FLAGS[] = "@(-y|--yes|--yes=true|-q|--quiet|-s|--silent|--loglevel=*|"
                                 "--no-audit|--no-fund|--prefer-offline|--prefer-online|"
                                 "--no-update-notifier)";
static const char USAGE[] = "Write: npx -y PACKAGE ARGUMENTS, or: npx -y -p PACKAGE PROGRAM "
                            "ARGUMENTS";

static bool is_one_of(const char *pattern, const char *word)
{
    return fnmatch(pattern, word, FNM_EXTMATCH) == 0;
}

/* The index of the first word that follows "npx" or "npm exec"; 0 for any other command. */
static size_t find_start(const StrList *command)
{
    const char *program = command->count > 0 ? path_name(command->items[0]) : "";
    if (strcmp(program, "npm") != 0)
        return strcmp(program, "npx") == 0;
    size_t i = 1;
    while (i < command->count && is_one_of(IDLE_FLAGS, command->items[i]))
        i++;
    return i < command->count && is_one_of("@(exec|x)", command->items[i]) ? i + 1 : 0;
}

bool npx_line_matches(const StrList *command)
{
    return find_start(command) > 0;
}

static int add_package(const char *text, const char *cwd, Specs *specs, Error *err)
{
    if (specs->count == MAX_PACKAGES)
        return error_usage(err, -E2BIG, "npx was given more than %d packages", MAX_PACKAGES);
    Spec *spec = ARRAY_PUSH(specs->items, specs->count);
    int r = spec_parse(text, cwd, spec, err);
    for (const Spec *other = specs->items; r == 0 && spec->name && other < spec; other++)
        if (other->name && strcmp(other->name, spec->name) == 0)
            r = error_usage(err, -EINVAL, "npx was given the package %s twice", spec->name);
    return r;
}

static int refuse_option(const char *word, bool is_npx, Error *err)
{
    (void)error_usage(err, -EINVAL, "the %s option %.*s is not supported",
                      is_npx ? "npx" : "npm exec", (int)strcspn(word, "="), word);
    return error_fix(err, -EINVAL,
                     "%s. A registry or proxy goes in ~/.npmrc, and --ignore-scripts among the "
                     "options of fourwalls.",
                     is_npx ? USAGE : "Write: npm exec -y -- PACKAGE ARGUMENTS");
}

/* npx's options end at the first other word, and those of npm exec only at "--". */
static int sort_words(const StrList *command, StrList *packages, StrList *words, Error *err)
{
    size_t start = find_start(command);
    bool is_npx = start == 1;
    char **at = command->items + start;
    for (; *at && !(is_npx && words->count > 0); at++) {
        if (strcmp(*at, "--") == 0) {
            at++;
            break;
        }
        if (**at != '-')
            strlist_add(words, *at);
        else if (is_one_of(is_npx ? "@(-p|--package)=*" : "--package=*", *at))
            strlist_add(packages, strchr(*at, '=') + 1);
        else if (is_one_of(is_npx ? "@(-p|--package)" : "--package", *at))
            strlist_add(packages, at[1] ? *++at : "");
        else if (!is_one_of(IDLE_FLAGS, *at))
            return refuse_option(*at, is_npx, err);
    }
    strlist_add_all(words, at);
    return 0;
}

int npx_line_parse(const StrList *command, const char *cwd, NpxLine *line, Error *err)
{
    AUTO_STRLIST StrList packages = {0};
    AUTO_STRLIST StrList words = {0};
    int r = sort_words(command, &packages, &words, err);
    if (r < 0)
        return r;
    line->names_program = packages.count > 0;
    if (words.count == 0) {
        (void)error_usage(err, -EINVAL, "npx was given no %s",
                          line->names_program ? "program to run" : "package");
        return error_fix(err, -EINVAL, "%s", USAGE);
    }
    if (!line->names_program)
        strlist_add(&packages, words.items[0]);
    strlist_add_all(&line->words, words.items + !line->names_program);
    for (size_t i = 0; r == 0 && i < packages.count; i++)
        r = add_package(packages.items[i], cwd, &line->specs, err);
    return r;
}

void npx_line_free(NpxLine *line)
{
    specs_free(&line->specs);
    strlist_free(&line->words);
}
