#include "python/pins.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/text.h"

enum {
    MAX_ENTRIES = 20000,
    MAX_KEY_BYTES = 1024,
    MAX_FIELD_BYTES = 255,
    DIGEST_BYTES = 32,
};

#define DIGITS "0123456789"
#define LOWER DIGITS "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool is_made_of(const char *text, const char *characters, size_t max_bytes)
{
    return text && text[0] && !strchr(".->", text[0]) && strlen(text) <= max_bytes &&
           !text[strspn(text, characters)];
}

static bool is_integrity(const char *text)
{
    AUTO_BUF Buf digest = {0};
    return text && text_starts_with(text, "sha256-") &&
           base64_decode(&digest, span_of(text + strlen("sha256-"))) && digest.size == DIGEST_BYTES;
}

/* The name of a field that is wrong, or NULL. */
static const char *find_fault(const PythonCommand *command, const char *key, const json_t *entry)
{
    const char *name = json_text(entry, "name");
    const char *origin = json_text(entry, "origin");
    const char *commit = json_text(entry, "commit");
    const char *last = strrchr(key, '>');
    if (!is_made_of(key, LOWER "->", MAX_KEY_BYTES) ||
        !is_made_of(name, LOWER "-", MAX_FIELD_BYTES) || strcmp(last ? last + 1 : key, name) != 0)
        return "name";
    if (!is_made_of(json_text(entry, "version"), LOWER ".!+", MAX_FIELD_BYTES))
        return "version";
    if (!is_made_of(json_text(entry, "file"), LOWER UPPER "._+!-", MAX_FIELD_BYTES))
        return "file";
    if (!is_integrity(json_text(entry, "integrity")))
        return "integrity";
    /* A lock must not send us to an address that the user did not type. */
    if (origin && !python_command_names(command, origin))
        return "origin";
    bool is_git = origin && text_starts_with(origin, "git+");
    if (is_git ? !is_made_of(commit, DIGITS "abcdef", 64) || strlen(commit) < 40 : commit != NULL)
        return "commit";
    return NULL;
}

static bool is_the_commands(const PythonCommand *command, const char *key, const json_t *entry)
{
    const Requirement *package = command->requirements;
    AUTO_FREE char *name = requirement_normal_name(package->name);
    return is_made_of(json_text(entry, "python"), DIGITS ".", strlen("3.99")) &&
           !strchr(key, '>') && (!name[0] || strcmp(key, name) == 0) &&
           (!package->url || strcmp(json_text(entry, "origin") ?: "", package->url) == 0);
}

static json_t *copy_entry(const json_t *entry)
{
    static const char *const FIELDS[] = {
        "name", "version", "file", "integrity", "origin", "commit", "python",
    };
    json_t *copy = json_object();
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++)
        if (json_text(entry, FIELDS[i]))
            json_object_set_new(copy, FIELDS[i], json_string(json_text(entry, FIELDS[i])));
    /* Not the lock's word, which could hide a build from the one who reviews it. */
    if (!text_ends_with(json_text(entry, "file"), ".whl"))
        json_object_set_new(copy, "hasInstallScript", json_true());
    return copy;
}

int python_pins_check(const PythonCommand *command, json_t *packages, json_t **ret_packages,
                      Error *err)
{
    if (json_object_size(packages) > MAX_ENTRIES)
        return error_set(err, -E2BIG, "there are more than %d packages", MAX_ENTRIES);
    json_auto_t *checked = json_object();
    size_t own_count = 0;
    const char *key;
    const json_t *entry;
    json_object_foreach (packages, key, entry) {
        const char *fault = find_fault(command, key, entry);
        bool is_own = json_object_get(entry, "python") != NULL;
        if (!fault && is_own && !is_the_commands(command, key, entry))
            fault = "python";
        if (fault)
            return error_set(err, -EBADMSG, "the package %.200s has a bad \"%s\"", key, fault);
        own_count += is_own;
        json_object_set_new(checked, key, copy_entry(entry));
    }
    if (own_count != 1)
        return error_set(err, -EBADMSG, "the command's own package is not there exactly once");
    *ret_packages = MOVE_PTR(checked);
    return 0;
}

static const json_t *first_member(json_t *packages, const char *field)
{
    const char *key;
    const json_t *entry;
    json_object_foreach (packages, key, entry)
        if (json_object_get(entry, field))
            return json_object_get(entry, field);
    return NULL;
}

const char *python_pins_series(json_t *packages)
{
    return json_string_value(first_member(packages, "python")) ?: "";
}

bool python_pins_need_build(json_t *packages)
{
    return first_member(packages, "hasInstallScript") != NULL;
}
