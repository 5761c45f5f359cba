#include "wire/gate.h"

#include <limits.h>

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
