#include "pins/store.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "package/lock_file.h"
#include "policy/policy.h"

static const char *const MEMBERS[PIN_KIND_COUNT] = {"instructions", "tools", "prompts", "listed"};

static json_t *lines_of(Span text)
{
    json_t *lines = json_array();
    for (size_t at = 0; text.size > 0 && at <= text.size;) {
        const char *end = memchr(text.data + at, '\n', text.size - at) ?: text.data + text.size;
        size_t size = (size_t)(end - text.data) - at;
        json_array_append_new(lines, json_stringn(text.data + at, size));
        at += size + 1;
    }
    return lines;
}

json_t *pin_table_to_json(const PinTable *table)
{
    json_t *stored = json_pack("{si}", "version", PIN_STORE_VERSION);
    for (PinKind kind = 0; kind < PIN_KIND_COUNT; kind++)
        json_object_set_new(stored, MEMBERS[kind], json_object());
    PIN_TABLE_FOREACH (pin, table)
        json_object_set_new(json_object_get(stored, MEMBERS[pin->kind]), pin->name,
                            pin->kind == PIN_MARK ? json_true() : lines_of(buf_span(&pin->text)));
    return stored;
}

static bool add_stored(PinTable *table, PinKind kind, const char *name, const json_t *lines)
{
    if (kind == PIN_MARK)
        return json_is_true(lines) && pin_table_set(table, kind, name, span_of(""));
    AUTO_BUF Buf text = {0};
    size_t i;
    const json_t *line;
    json_array_foreach (lines, i, line) {
        if (!json_is_string(line))
            return false;
        buf_add_text(&text, i > 0 ? "\n" : "");
        buf_add(&text, json_string_value(line), json_string_length(line));
    }
    return text.size > 0 && pin_table_set(table, kind, name, buf_span(&text));
}

int pin_table_from_json(const json_t *stored, PinTable *table, Error *err)
{
    int r = json_check_version(stored, PIN_STORE_VERSION, err);
    for (PinKind kind = 0; r == 0 && kind < PIN_KIND_COUNT; kind++) {
        json_t *entries = json_object_get(stored, MEMBERS[kind]);
        if (!json_is_object(entries))
            return error_set(err, -EBADMSG, "its pins have no object \"%s\"", MEMBERS[kind]);
        const char *name;
        const json_t *lines;
        json_object_foreach (entries, name, lines)
            if (!add_stored(table, kind, name, lines))
                return error_set(err, -EBADMSG, "\"%.200s\" in its \"%s\" is not valid", name,
                                 MEMBERS[kind]);
    }
    return r;
}

static int read_lock(PinStore *store, Error *err)
{
    json_auto_t *lock = NULL;
    int r = lock_file_read(store->lock_path, &lock, err);
    const json_t *pins = json_object_get(lock, "pins");
    store->has_pins = pins != NULL;
    if (pins && pin_table_from_json(pins, &store->pinned, err) < 0)
        return lock_file_blame(store->lock_path, err);
    return r;
}

static int parse_held(PinStore *store, Span text, Error *err)
{
    json_auto_t *held = NULL;
    int r = json_parse(text, "it", &held, err);
    if (r == 0)
        r = json_check_version(held, PIN_STORE_VERSION, err);
    if (r == 0 && !policy_name_is_valid(json_text(held, "server") ?: ""))
        r = error_set(err, -EBADMSG, "it names no server");
    if (r == 0)
        r = pin_table_from_json(json_object_get(held, "waiting"), &store->waiting, err);
    if (r == 0)
        r = pin_table_from_json(json_object_get(held, "rejected"), &store->rejected, err);
    if (r == 0)
        store->server = xstrdup(json_text(held, "server"));
    return r;
}

static int read_held(PinStore *store, Error *err)
{
    AUTO_BUF Buf text = {0};
    int r = file_read(store->held_path, JSON_MAX_FILE_BYTES, &text, err);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    r = parse_held(store, buf_span(&text), err);
    if (r == 0)
        return 0;
    AUTO_FREE char *word = text_shell_word(store->held_path);
    if (r != -EPROTONOSUPPORT)
        error_advise(err, "Removing it accepts nothing. Run: rm %s", word);
    return error_wrap(err, r, "cannot use %s", store->held_path);
}

static void forget(PinStore *store)
{
    buf_free(&store->stamp);
    free(MOVE_PTR(store->server));
    pin_table_free(&store->pinned);
    pin_table_free(&store->waiting);
    pin_table_free(&store->rejected);
}

int pin_store_refresh(PinStore *store, Error *err)
{
    AUTO_BUF Buf stamp = {0};
    file_describe(store->lock_path, &stamp);
    file_describe(store->held_path, &stamp);
    if (span_equal(buf_span(&stamp), buf_span(&store->stamp)))
        return 0;
    forget(store);
    int r = read_lock(store, err);
    if (r == 0)
        r = read_held(store, err);
    if (r < 0)
        return r;
    store->stamp = MOVE_VALUE(stamp, (Buf){0});
    return 1;
}

int pin_store_open(const char *lock, PinStore *store, Error *err)
{
    AUTO_FREE char *folder = NULL;
    int r = lock_file_path(lock, &store->lock_path, err);
    if (r == 0)
        r = place_make(PLACE_STATE, PIN_STORE_HELD_FOLDER, &folder, err);
    if (r < 0)
        return r;
    store->held_path = xasprintf("%s/%s.json", folder, lock);
    r = pin_store_refresh(store, err);
    return r < 0 ? r : 0;
}

void pin_store_free(PinStore *store)
{
    forget(store);
    free(store->lock_path);
    free(store->held_path);
    *store = (PinStore){0};
}

int pin_store_begin(PinStore *store, Error *err)
{
    AUTO_CLOSE int turn_fd = lock_file_take_turn(err);
    /* Stamps can repeat within a tick of the clock, and a writer must miss nothing. */
    buf_free(&store->stamp);
    int r = turn_fd < 0 ? turn_fd : pin_store_refresh(store, err);
    buf_free(&store->stamp);
    return r < 0 ? r : MOVE_FD(turn_fd);
}

static int advise_on_size(int r, Error *err)
{
    if (r == -EFBIG)
        error_advise(err, "Hide some tools in the policy, or turn pinning off with: --pin none");
    return r;
}

int pin_store_save_pins(const PinStore *store, Error *err)
{
    json_auto_t *members = json_pack("{so}", "pins", pin_table_to_json(&store->pinned));
    return advise_on_size(lock_file_merge(store->lock_path, members, err), err);
}

int pin_store_save_held(const PinStore *store, const char *server, Error *err)
{
    if (!pin_table_next(&store->waiting, NULL) && !pin_table_next(&store->rejected, NULL))
        return unlink(store->held_path) < 0 && errno != ENOENT
                   ? error_sys(err, -errno, "cannot remove %s", store->held_path)
                   : 0;
    json_auto_t *held = json_pack("{si ss so so}", "version", PIN_STORE_VERSION, "server", server,
                                  "waiting", pin_table_to_json(&store->waiting), "rejected",
                                  pin_table_to_json(&store->rejected));
    return advise_on_size(json_save(store->held_path, held, err), err);
}
