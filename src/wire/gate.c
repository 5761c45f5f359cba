#include "wire/gate.h"

#include <errno.h>
#include <limits.h>

#include "base/path.h"

void reader_gate_folders(Reader *reader, StrList *folders)
{
    reader_strlist(reader, 2 * GATE_MAX_FOLDERS, 2 * (size_t)PATH_MAX, folders);
    reader->failed |= folders->count % 2 != 0;
}

void put_gate_setup(Buf *out, const GateSetup *setup)
{
    put_u32(out, setup->mode);
    put_u64(out, setup->timeout_ms);
    put_u32(out, setup->fresh_calls);
    put_u32(out, setup->json);
    put_u32(out, setup->prepares);
    put_u32(out, setup->to_terminal);
    put_string(out, setup->name);
    put_string(out, setup->tool);
    put_string(out, setup->arguments);
    put_strlist(out, &setup->folders);
    put_strlist(out, &setup->mounted);
    put_gate_rules(out, &setup->rules);
}

void gate_setup_free(GateSetup *setup)
{
    free(setup->name);
    free(setup->tool);
    free(setup->arguments);
    strlist_free(&setup->folders);
    strlist_free(&setup->mounted);
    gate_rules_free(&setup->rules);
}

int gate_setup_read(Reader *payload, GateSetup *ret_setup)
{
    ret_setup->mode = reader_below(payload, GATE_MODE_COUNT);
    ret_setup->timeout_ms = reader_u64(payload);
    ret_setup->fresh_calls = reader_below(payload, 2);
    ret_setup->json = reader_below(payload, 2);
    ret_setup->prepares = reader_below(payload, 2);
    ret_setup->to_terminal = reader_below(payload, 2);
    ret_setup->name = reader_string(payload, NAME_MAX);
    ret_setup->tool = reader_string(payload, GATE_MAX_MESSAGE_BYTES);
    ret_setup->arguments = reader_string(payload, GATE_MAX_MESSAGE_BYTES);
    reader_gate_folders(payload, &ret_setup->folders);
    reader_gate_folders(payload, &ret_setup->mounted);
    reader_gate_rules(payload, &ret_setup->rules);
    return reader_finish(payload);
}

int gate_order_read(uint32_t type, Reader *payload, GateOrder *ret_order)
{
    *ret_order = (GateOrder){reader_u32(payload)};
    if (type == GATE_WANT)
        ret_order->bytes = reader_bytes(payload, GATE_MAX_OPENING_BYTES);
    else if (type == GATE_TRANSCRIPT)
        ret_order->bytes = reader_bytes(payload, GATE_MAX_TRANSCRIPT_BYTES);
    else if (type == GATE_GREETED)
        ret_order->to_save = reader_below(payload, 2);
    else if (type != GATE_RELEASE)
        return -EBADMSG;
    return reader_finish(payload);
}

int gate_roots_read(Reader *payload, StrList *roots)
{
    reader_strlist(payload, GATE_MAX_ROOTS, PATH_MAX - 1, roots);
    if (reader_finish(payload) < 0 || roots->count == 0)
        return -EBADMSG;
    STRLIST_FOREACH (root, roots) {
        AUTO_FREE char *normal = path_absolute("/", root);
        if (strcmp(normal, root) != 0)
            return -EBADMSG;
    }
    /* A folder first, so that a link in it is judged as one that a server could have made. */
    strlist_sort(roots);
    return 0;
}
