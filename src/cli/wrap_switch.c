#include "cli/wrap_switch.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/wrap_prepare.h"

typedef struct {
    const WrapPlan *plan;
    KeptIn store;
    bool prepares;
    bool told_of_store;
} Switch;

/* Adds to `fresh` the names that the store did not have. */
static int store_tokens(Switch *how, const StrList *tokens, StrList *fresh, Error *err)
{
    for (size_t i = 0; i + 1 < tokens->count; i += 2) {
        const char *name = tokens->items[i];
        Span value = span_of(tokens->items[i + 1]);
        AUTO_BUF Buf held = {0};
        int r = secret_store_get(name, &held, err);
        if (r < 0)
            return r;
        if (r > 0 && span_equal(buf_span(&held), value))
            continue;
        if (r > 0) {
            error_record(err, -EEXIST, "the secret store has another value for %s", name);
            return error_fix(err, -EEXIST,
                             "If nothing needs that one, run: fourwalls secret remove %s", name);
        }
        r = secret_store_set(name, value, how->store, err);
        if (r < 0)
            return r;
        strlist_add(fresh, name);
        /* So a keyring is looked for once. */
        how->store = r;
        if (!MOVE_VALUE(how->told_of_store, true))
            notice("tokens go into %s.", r == KEPT_IN_KEYRING
                                             ? "the keyring"
                                             : "a file that only you can read, unencrypted");
    }
    return 0;
}

static int write_policy(const Conversion *conversion, Error *err)
{
    if (conversion->policy.size == 0)
        return 0;
    AUTO_FREE char *folder = path_parent(conversion->policy_path);
    int r = folder_make(AT_FDCWD, folder, 0700);
    if (r < 0)
        r = error_sys(err, r, "cannot make the folder %s", folder);
    else
        r = file_replace(conversion->policy_path, buf_span(&conversion->policy), err);
    return r < 0 ? error_fix(err, r, "Make %s writable, with room to spare.", folder) : 0;
}

static int switch_one(Switch *how, const WrapFile *file, WrapServer *server, Error *err)
{
    const Conversion *conversion = &server->conversion;
    AUTO_STRLIST StrList fresh = {0};
    int r = store_tokens(how, &conversion->rewrite.tokens, &fresh, err);
    if (r == 0)
        r = write_policy(conversion, err);
    if (r == 0 && how->prepares)
        r = wrap_prepare(how->plan, server, err);
    /* After this call the store may hold the only copy, whatever it returns. */
    if (r == 0)
        return rewrite_apply(&file->config, &conversion->rewrite, 1, err);
    STRLIST_FOREACH (name, &fresh) {
        Error why;
        if (secret_store_remove(name, false, &why) < 0)
            notice("%s stays in the secret store: %s.", name, why.text);
    }
    return r;
}

static void announce(const WrapFile *file, const WrapServer *server, size_t number, size_t total)
{
    AUTO_BUF Buf out = {0};
    buf_printf(&out, "[%zu/%zu] ", number, total);
    text_escape(&out, span_of(server->entry->name), TEXT_ONE_LINE);
    buf_printf(&out, " (%s)\n", file->config.client->title);
    (void)write_all(STDERR_FILENO, out.data, out.size);
}

void wrap_switch_all(WrapPlan *plan, KeptIn store, bool prepares)
{
    Switch how = {plan, store, prepares};
    size_t total = wrap_plan_count(plan, WRAP_PLANNED);
    size_t number = 0;
    for (WrapFile *file = plan->files; file < plan->files + plan->count; file++) {
        for (size_t i = 0; i < file->count; i++) {
            WrapServer *server = &file->servers[i];
            if (server->state != WRAP_PLANNED)
                continue;
            announce(file, server, ++number, total);
            Error why = {0};
            if (switch_one(&how, file, server, &why) < 0)
                wrap_server_leave(server, WRAP_FAILED, &why);
            else
                server->state = WRAP_DONE;
        }
    }
}
