#include "monitor/pin_keeper.h"

#include <errno.h>

#include "base/sha256.h"
#include "package/lock_file.h"

/* Or a new version in the command would be a first use, and any change would pass unseen. */
static int inherit(PinKeeper *keeper, Error *err)
{
    AUTO_FREE char *latest = lock_file_latest_pinned(keeper->launch->name, keeper->launch->lock);
    AUTO(pin_store_free) PinStore earlier = {0};
    int r = latest ? pin_store_open(latest, &earlier, err) : 0;
    if (r < 0 || !earlier.has_pins)
        return r;
    AUTO_CLOSE int turn_fd = pin_store_begin(&keeper->store, err);
    if (turn_fd < 0 || keeper->store.has_pins)
        return turn_fd < 0 ? turn_fd : 0;
    keeper->store.pinned = MOVE_VALUE(earlier.pinned, (PinTable){0});
    return pin_store_save_pins(&keeper->store, err);
}

int pin_keeper_open(PinKeeper *keeper, const Launch *launch, Error *err)
{
    keeper->launch = launch;
    int r = pin_store_open(launch->lock, &keeper->store, err);
    return r == 0 && !keeper->store.has_pins ? inherit(keeper, err) : r;
}

void pin_keeper_free(PinKeeper *keeper)
{
    pin_store_free(&keeper->store);
}

static int add_pins(PinStore *store, Record *record, const PinTable *pins, Error *err)
{
    bool changed = false;
    PIN_TABLE_FOREACH (pin, pins) {
        if ((pin->kind != PIN_MARK && pin->text.size == 0) ||
            pin_table_find(&store->pinned, pin->kind, pin->name) ||
            !pin_table_set(&store->pinned, pin->kind, pin->name, buf_span(&pin->text)))
            continue;
        changed = true;
        int r = pin->kind == PIN_MARK ? 0 : record_pin(record, pin, false, err);
        if (r < 0)
            return r;
    }
    return changed ? pin_store_save_pins(store, err) : 0;
}

/* Returns whether anything changed. The oldest make room, so that old junk blocks no review. */
static bool hold(PinStore *store, const Pin *pin)
{
    Span text = buf_span(&pin->text);
    if (pin_table_holds(&store->waiting, pin->kind, pin->name, text) ||
        pin_table_holds(&store->rejected, pin->kind, pin->name, text))
        return false;
    bool changed = pin_table_remove(&store->rejected, pin->kind, pin->name);
    if (text.size == 0)
        return pin_table_remove(&store->waiting, pin->kind, pin->name) || changed;
    while (!pin_table_set(&store->waiting, pin->kind, pin->name, text)) {
        const Pin *oldest =
            store->waiting.heads[pin->kind] ?: pin_table_next(&store->waiting, NULL);
        pin_table_remove(&store->waiting, oldest->kind, oldest->name);
    }
    return true;
}

static int add_held(PinKeeper *keeper, Record *record, const PinTable *held, Error *err)
{
    bool changed = false;
    PIN_TABLE_FOREACH (pin, held) {
        int r = pin->text.size > 0 ? record_pin(record, pin, true, err) : 0;
        if (r < 0)
            return r;
        changed |= hold(&keeper->store, pin);
    }
    return changed ? pin_store_save_held(&keeper->store, keeper->launch->name, err) : 0;
}

static int take_changes(PinKeeper *keeper, Record *record, const PinTable *pins,
                        const PinTable *held, Error *err)
{
    if (!pin_table_next(pins, NULL) && !pin_table_next(held, NULL))
        return 0;
    AUTO_CLOSE int turn_fd = pin_store_begin(&keeper->store, err);
    int r = turn_fd < 0 ? turn_fd : add_pins(&keeper->store, record, pins, err);
    return r < 0 ? r : add_held(keeper, record, held, err);
}

static void put_hashes(Buf *answer, const PinStore *store, const PinTable *held)
{
    AUTO_PINS PinTable hashes = {0};
    PIN_TABLE_FOREACH (pin, held) {
        char hash[SHA256_HEX_SIZE];
        sha256_of(buf_span(&pin->text), hash);
        if (pin->kind != PIN_MARK &&
            !pin_table_holds(&store->pinned, pin->kind, pin->name, buf_span(&pin->text)))
            pin_table_set(&hashes, pin->kind, pin->name, span_of(hash));
    }
    put_pin_table(answer, &hashes);
}

int pin_keeper_take(PinKeeper *keeper, Record *record, Reader *payload, Buf *answer, Error *err)
{
    AUTO_PINS PinTable pins = {0};
    AUTO_PINS PinTable held = {0};
    reader_pin_table(payload, &pins);
    reader_pin_table(payload, &held);
    if (reader_finish(payload) < 0 || !keeper->launch || held.heads[PIN_MARK])
        return -EBADMSG;
    /* A version that is on trial gets no first use, so the gate will hold these back. */
    if (keeper->launch->next_lock)
        pin_table_free(&pins);
    int r = take_changes(keeper, record, &pins, &held, err);
    if (r == 0)
        r = pin_store_refresh(&keeper->store, err);
    if (r < 0 || (r == 0 && keeper->gate_knows))
        return r;
    keeper->gate_knows = true;
    put_pin_table(answer, &keeper->store.pinned);
    put_hashes(answer, &keeper->store, &keeper->store.waiting);
    put_hashes(answer, &keeper->store, &keeper->store.rejected);
    return 0;
}
