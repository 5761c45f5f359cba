#include <errno.h>

#include "base/jspan.h"
#include "base/text.h"
#include "cli/command.h"
#include "secret/prompt.h"
#include "secret/store.h"

static int set(const Arguments *arguments, const char *name, Error *err)
{
    int place = kept_in_parse(arguments_value(arguments, "store"), err);
    if (place < 0)
        return place;
    AUTO_BUF Buf value = {0};
    int r = secret_prompt(name, &value, err);
    if (r == 0)
        r = secret_store_set(name, buf_span(&value), place, err);
    if (r < 0)
        return r;
    notice("stored %s in %s.", name,
           r == KEPT_IN_KEYRING ? "the keyring" : "a file that only you can read, unencrypted");
    return 0;
}

static int list(const Arguments *arguments, const char *no_name, Error *err)
{
    (void)no_name;
    AUTO_STRLIST StrList entries = {0};
    int r = secret_store_list(&entries, err);
    if (r < 0)
        return r;
    bool json = arguments_have(arguments, "json");
    AUTO_BUF Buf out = {0};
    buf_add_text(&out, json ? "[" : "");
    for (size_t i = 0; i < entries.count; i++) {
        Span name = {entries.items[i], strcspn(entries.items[i], "=")};
        const char *place = name.data + name.size + 1;
        if (json) {
            buf_printf(&out, "%s{\"name\":", i > 0 ? "," : "");
            jspan_quote(&out, name);
            buf_printf(&out, ",\"store\":\"%s\"}", place);
        } else {
            buf_printf(&out, "%-8s ", place);
            text_escape(&out, name, TEXT_ONE_LINE);
            buf_add_byte(&out, '\n');
        }
    }
    buf_add_text(&out, json ? "]\n" : "");
    if (!json && entries.count == 0)
        notice("no secret is stored.");
    return command_print(buf_span(&out), err);
}

static int remove_one(const Arguments *arguments, const char *name, Error *err)
{
    return secret_store_remove(name, arguments_have(arguments, "force"), err);
}

typedef struct {
    const char *verb;
    const char *flag; /* the one that it takes */
    bool takes_name;
    int (*run)(const Arguments *arguments, const char *name, Error *err);
} Action;

static const Action ACTIONS[] = {
    {"set", "store", true, set},
    {"list", "json", false, list},
    {"remove", "force", true, remove_one},
};

/* No message here quotes a word, since that may be a value in the wrong place. */
static int check_words(const Action *action, const Arguments *arguments, Error *err)
{
    for (const Action *other = ACTIONS; other < ACTIONS + COUNT_OF(ACTIONS); other++)
        if (other != action && arguments_have(arguments, other->flag))
            return error_usage(err, -EINVAL, "--%s goes only with secret %s", other->flag,
                               other->verb);
    const char *name = arguments_operand(arguments, 1);
    if (action->run == set && name && (arguments->operands.count > 2 || strchr(name, '='))) {
        int r = error_usage(err, -EINVAL,
                            "a value cannot be an argument, which other users and your shell's "
                            "history can see");
        return error_fix(err, r,
                         "Type it at the prompt of this, or pipe it in: "
                         "fourwalls secret set NAME");
    }
    if (arguments->operands.count != 1U + action->takes_name) {
        int r = error_usage(err, -EINVAL, "secret %s takes %s name", action->verb,
                            action->takes_name ? "one" : "no");
        return error_fix(err, r, "Write: fourwalls secret %s%s", action->verb,
                         action->takes_name ? " NAME" : "");
    }
    if (name && policy_check_secret_name(name, err) < 0) {
        err->status = STATUS_USAGE;
        return err->code;
    }
    return 0;
}

static int secret(const Arguments *arguments, Error *err)
{
    const char *verb = arguments_operand(arguments, 0) ?: "";
    for (const Action *action = ACTIONS; action < ACTIONS + COUNT_OF(ACTIONS); action++) {
        if (strcmp(verb, action->verb) != 0)
            continue;
        int r = check_words(action, arguments, err);
        return r < 0 ? r : action->run(arguments, arguments_operand(arguments, 1), err);
    }
    int r = error_usage(err, -EINVAL, "secret must be followed by set, list or remove");
    return error_fix(err, r, "For the usage, run: fourwalls help secret");
}

const Command COMMAND_SECRET = {
    .syntax = {.name = "secret",
               .max_operands = SIZE_MAX,
               .flags = {{"store", "set: keep it in the keyring, or in a file", "WHERE"},
                         {"json", "list: print a JSON array"},
                         {"force", "remove: forget the name even if the keyring is locked"}}},
    .usage = "set NAME [--store keyring|file] | list [--json] | remove NAME [--force]",
    .summary = "Keep secrets out of config files",
    .details =
        "set asks for the value, or reads it from standard input. It goes into the\n"
        "desktop's keyring if there is one, and else into a private file. --secret NAME@HOST\n"
        "then finds it, unless a variable of that name is set.\n",
    .run = secret,
    .fail = command_fail_plainly,
};
