#include "pins/held.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/places.h"
#include "base/text.h"
#include "pins/canonical.h"
#include "pins/diff.h"
#include "pins/signs.h"
#include "pins/store.h"

static char *title_of(const Pin *pin, bool is_changed)
{
    const char *state = is_changed ? "changed" : "new";
    if (pin->kind == PIN_INSTRUCTIONS)
        return xasprintf("%s instructions", state);
    Buf title = {0};
    buf_printf(&title, "%s %s \"", state, pin_kind_name(pin->kind));
    text_escape(&title, span_of(pin->name), TEXT_ONE_LINE);
    buf_add_byte(&title, '"');
    return buf_take(&title);
}

static void add_held(HeldList *list, const char *lock, const PinStore *store, const Pin *pin)
{
    const Pin *pinned = pin_table_find(&store->pinned, pin->kind, pin->name);
    struct stat st = {0};
    (void)stat(store->held_path, &st);
    Held *held = ARRAY_PUSH(list->items, list->count);
    *held = (Held){
        .server = xstrdup(store->server),
        .title = title_of(pin, pinned),
        .lock = xstrdup(lock),
        .since = st.st_mtim.tv_sec,
        .kind = pin_kind_name(pin->kind),
    };
    buf_add_span(&held->held, buf_span(&pin->text));
    buf_add_span(&held->pinned, pinned ? buf_span(&pinned->text) : span_of(""));
    buf_add_text(&held->name, pin->name);

    Sha256 *hash = sha256_new();
    sha256_add_field(hash, span_of(lock));
    sha256_add_field(hash, span_of(held->kind));
    sha256_add_field(hash, buf_span(&held->name));
    sha256_add_field(hash, buf_span(&held->held));
    sha256_finish(hash, held->id);
}

static int list_one(const char *lock, bool rejected, HeldList *list, Error *err)
{
    AUTO(pin_store_free) PinStore store = {0};
    int r = pin_store_open(lock, &store, err);
    if (r < 0)
        return r;
    PIN_TABLE_FOREACH (pin, rejected ? &store.rejected : &store.waiting)
        if (pin->kind != PIN_MARK &&
            !pin_table_holds(&store.pinned, pin->kind, pin->name, buf_span(&pin->text)))
            add_held(list, lock, &store, pin);
    return 0;
}

/* One server's damaged file hides nothing of the others. */
static int list_all(HeldList *list, Error *err)
{
    AUTO_FREE char *folder = NULL;
    AUTO_STRLIST StrList files = {0};
    int r = place_list(PLACE_STATE, PIN_STORE_HELD_FOLDER, &folder, &files, err);
    if (r < 0)
        return r;
    STRLIST_FOREACH (file, &files) {
        if (!text_ends_with(file, ".json"))
            continue;
        AUTO_FREE char *lock = xstrndup(file, strlen(file) - strlen(".json"));
        Error damage;
        if (list_one(lock, false, list, &damage) < 0)
            error_print(&damage);
    }
    return 0;
}

static int by_lock_and_name(const void *first, const void *second)
{
    const Held *a = first;
    const Held *b = second;
    return strcmp(a->lock, b->lock) ?: strcmp(a->name.data, b->name.data) ?: strcmp(a->kind, b->kind);
}

int held_list(const char *lock, HeldList *list, Error *err)
{
    int r = lock ? list_one(lock, false, list, err) : list_all(list, err);
    if (list->count > 0)
        qsort(list->items, list->count, sizeof(Held), by_lock_and_name);
    return r;
}

int held_list_rejected(const char *lock, HeldList *list, Error *err)
{
    return list_one(lock, true, list, err);
}

void held_list_free(HeldList *list)
{
    for (size_t i = 0; i < list->count; i++) {
        Held *held = &list->items[i];
        free(held->server);
        free(held->title);
        free(held->lock);
        buf_free(&held->held);
        buf_free(&held->pinned);
        buf_free(&held->name);
    }
    free(list->items);
    *list = (HeldList){0};
}

/* The store keeps any text that a gate sends. */
static Span as_json(const Buf *text)
{
    Span value;
    Error ignored;
    return jspan_check(buf_span(text), &value, &ignored) == 0 ? value : span_of("null");
}

void held_render(const Held *held, Buf *out)
{
    buf_printf(out, "%s: held back: %s\n", held->server, held->title);
    diff_render(out, buf_span(&held->pinned), buf_span(&held->held));
    signs_render(out, signs_find(as_json(&held->held)), "WARNING: ");
}

void held_render_json(const Held *held, Buf *out)
{
    AUTO_BUF Buf name = {0};
    canonical_unescape(&name, held->name.data);
    buf_printf(out, "{\"id\":\"%s\",\"server\":\"%s\",\"kind\":\"%s\",\"name\":\"", held->id,
               held->server, held->kind);
    canonical_escape(out, buf_span(&name));
    buf_add_text(out, "\",\"pinned\":");
    jspan_compact(out, as_json(&held->pinned));
    buf_add_text(out, ",\"held\":");
    jspan_compact(out, as_json(&held->held));
    buf_add_text(out, ",\"flags\":[");
    Signs signs = signs_find(as_json(&held->held));
    const char *separator = "";
    for (Sign sign = 0; sign < SIGN_COUNT; sign++)
        if (signs & 1U << sign)
            buf_printf(out, "%s\"%s\"", MOVE_VALUE(separator, ","), sign_name(sign));
    buf_add_text(out, "]}");
}

static PinKind kind_of(const Held *held)
{
    PinKind kind = 0;
    while (kind < PIN_PROMPT && strcmp(pin_kind_name(kind), held->kind) != 0)
        kind++;
    return kind;
}

/* A newer definition under the same name stays. */
static bool take_out(PinTable *table, const Held *held)
{
    return pin_table_holds(table, kind_of(held), held->name.data, buf_span(&held->held)) &&
           pin_table_remove(table, kind_of(held), held->name.data);
}

static int put_in(PinTable *table, const Held *held, Error *err)
{
    if (pin_table_set(table, kind_of(held), held->name.data, buf_span(&held->held)))
        return 0;
    error_record(err, -E2BIG, "%s has more than %d definitions, or more than 16M of them",
                 held->server, PINS_MAX_COUNT);
    return error_fix(err, -E2BIG, "To turn pinning off for it, add: --pin none");
}

static int begin(const Held *held, PinStore *store, Error *err)
{
    int r = pin_store_open(held->lock, store, err);
    return r < 0 ? r : pin_store_begin(store, err);
}

int held_accept(const Held *held, Error *err)
{
    AUTO(pin_store_free) PinStore store = {0};
    AUTO_CLOSE int turn_fd = begin(held, &store, err);
    int r = turn_fd < 0 ? turn_fd : put_in(&store.pinned, held, err);
    if (r == 0)
        r = pin_store_save_pins(&store, err);
    if (r == 0 && (take_out(&store.waiting, held) || take_out(&store.rejected, held)))
        r = pin_store_save_held(&store, held->server, err);
    return r;
}

int held_reject(const Held *held, Error *err)
{
    AUTO(pin_store_free) PinStore store = {0};
    AUTO_CLOSE int turn_fd = begin(held, &store, err);
    if (turn_fd < 0 || !take_out(&store.waiting, held))
        return turn_fd < 0 ? turn_fd : 0;
    int r = put_in(&store.rejected, held, err);
    return r < 0 ? r : pin_store_save_held(&store, held->server, err);
}

int held_forget(const Held *held, Error *err)
{
    AUTO(pin_store_free) PinStore store = {0};
    AUTO_CLOSE int turn_fd = begin(held, &store, err);
    if (turn_fd < 0 || !take_out(&store.waiting, held))
        return turn_fd < 0 ? turn_fd : 0;
    return pin_store_save_held(&store, held->server, err);
}
