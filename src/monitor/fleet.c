#include "monitor/fleet.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/timer.h"
#include "monitor/shortage.h"

enum {
    /* For an answer that a call's server wrote just before it exited. */
    LINGER_MS = 1000
};

typedef struct {
    Fleet *fleet;
    uint32_t number;
    Sandbox *sandbox; /* NULL in a free slot */
    Timer *linger;    /* after its server's exit */
    Error ending;
} Slot;

struct Fleet {
    Commons *commons;
    const Plan *plan;
    Stage top;
    Worker *gate;
    const FleetEvents *events;
    void *context;
    Slot slots[GATE_MAX_MACHINES];
    const Plan *offered_plan;
    uint32_t next_number;
    bool destroyed;
};

static void vacate(Slot *slot)
{
    sandbox_free(MOVE_PTR(slot->sandbox));
    timer_free(MOVE_PTR(slot->linger));
}

static void tell_gate(const Slot *slot, GateType type, Span rest, int fd)
{
    AUTO_BUF Buf message = {0};
    put_u32(&message, slot->number);
    buf_add_span(&message, rest);
    worker_send(slot->fleet->gate, type, buf_span(&message), fd);
}

static void on_ready(void *context, MachineState state, Span transcript, int stdio_fd)
{
    const Slot *slot = context;
    AUTO_BUF Buf rest = {0};
    put_u32(&rest, state);
    put_bytes(&rest, transcript);
    int grants_fd = sandbox_take_grants_fd(slot->sandbox);
    if (grants_fd >= 0)
        tell_gate(slot, GATE_GRANTS, (Span){0}, grants_fd);
    tell_gate(slot, GATE_MACHINE, buf_span(&rest), stdio_fd);
    if (slot->number == 0)
        slot->fleet->events->on_started(slot->fleet->context);
}

static void on_resumed(void *context)
{
    tell_gate(context, GATE_RESUME, (Span){0}, -1);
}

static void tell_lost(const Slot *slot, const Error *cause)
{
    AUTO_BUF Buf rest = {0};
    put_error(&rest, cause);
    tell_gate(slot, GATE_LOST, buf_span(&rest), -1);
}

static void on_failure(void *context, const Error *cause)
{
    Slot *slot = context;
    if (slot->number == 0) {
        slot->fleet->events->on_failure(slot->fleet->context, cause);
        return;
    }
    console_write_error(slot->fleet->commons->console, cause);
    tell_lost(slot, cause);
    vacate(slot);
}

static void on_lingered(void *context)
{
    Slot *slot = context;
    on_failure(slot, &slot->ending);
}

static void on_exited(void *context, int status, bool out_of_memory)
{
    Slot *slot = context;
    const Fleet *fleet = slot->fleet;
    Error cause;
    error_record(&cause, -ECHILD, "the %s exited with status %d",
                 fleet->plan->is_server ? "server" : "command", status);
    if (out_of_memory)
        shortage_describe(SHORTAGE_MEMORY, fleet->plan->policy, &cause);
    cause.status = status;
    if (slot->number == 0) {
        fleet->events->on_exited(fleet->context, &cause);
        return;
    }
    slot->ending = cause;
    slot->linger = timer_new(fleet->commons->loop, on_lingered, slot);
    timer_start(slot->linger, LINGER_MS);
}

static Slot *find(Fleet *fleet, uint32_t number)
{
    for (size_t i = 0; i < GATE_MAX_MACHINES; i++)
        if (fleet->slots[i].sandbox && fleet->slots[i].number == number)
            return &fleet->slots[i];
    return NULL;
}

/* Starts the next machine, as GATE_WANT does. Returns -EBADMSG past a limit. */
static int fleet_add(Fleet *fleet, uint32_t number, Span opening)
{
    static const SandboxEvents EVENTS = {on_ready, on_resumed, on_exited, on_failure};
    Slot *slot = fleet->slots;
    while (slot < fleet->slots + GATE_MAX_MACHINES && slot->sandbox)
        slot++;
    if (number != fleet->next_number++ || fleet->next_number == 0 ||
        slot == fleet->slots + GATE_MAX_MACHINES ||
        (number > 0 && !fleet->plan->policy->fresh_calls))
        return -EBADMSG;
    if (fleet->destroyed)
        return 0;

    SandboxSpec spec = {number, fleet->top, opening};
    /* Else each handshake of each principal would leave a snapshot, for one quicker start. */
    const Policy *policy = fleet->plan->policy;
    bool is_worth_saving = opening.size > 0 && (!policy->principal || policy->fresh_calls);
    if (!is_worth_saving && spec.top == STAGE_GREETED)
        spec.top = STAGE_LOADED;
    *slot = (Slot){fleet, number, sandbox_new(fleet->commons, fleet->plan, &spec, &EVENTS, slot)};
    return 0;
}

void fleet_offer_plan(Fleet *fleet, const Plan *plan)
{
    fleet->offered_plan = plan;
}

static int take_offer(Fleet *fleet)
{
    if (!fleet->offered_plan || fleet->next_number > 1)
        return -EBADMSG;
    vacate(&fleet->slots[0]);
    fleet->plan = MOVE_PTR(fleet->offered_plan);
    fleet->next_number = 0;
    return 0;
}

int fleet_take_message(Fleet *fleet, uint32_t type, Reader *payload)
{
    GateOrder order;
    if (gate_order_read(type, payload, &order) < 0)
        return -EBADMSG;
    if (type == GATE_WANT)
        return fleet_add(fleet, order.number, order.bytes);
    if (type == GATE_RELEASE && order.number == 0)
        return take_offer(fleet);

    Slot *slot = find(fleet, order.number);
    if (!slot)
        return order.number < fleet->next_number ? 0 : -EBADMSG;
    if (type == GATE_GREETED)
        return sandbox_greeted(slot->sandbox, order.to_save);
    if (type == GATE_TRANSCRIPT)
        sandbox_take_transcript(slot->sandbox, order.bytes);
    else
        vacate(slot);
    return 0;
}

void fleet_for_each(Fleet *fleet, void (*visit)(Sandbox *sandbox))
{
    for (size_t i = 0; i < GATE_MAX_MACHINES; i++)
        if (fleet->slots[i].sandbox)
            visit(fleet->slots[i].sandbox);
}

bool fleet_terminate(Fleet *fleet)
{
    const Slot *first = find(fleet, 0);
    return first && sandbox_terminate(first->sandbox);
}

void fleet_destroy(Fleet *fleet)
{
    fleet->destroyed = true;
    fleet_for_each(fleet, sandbox_kill);
    for (size_t i = 0; i < GATE_MAX_MACHINES; i++)
        vacate(&fleet->slots[i]);
}

Fleet *fleet_new(Commons *commons, const Plan *plan, Stage top, Worker *gate,
                 const FleetEvents *events, void *context)
{
    Fleet *fleet = NEW(Fleet);
    *fleet = (Fleet){commons, plan, top, gate, events, context};
    return fleet;
}

void fleet_free(Fleet *fleet)
{
    if (fleet)
        fleet_destroy(fleet);
    free(fleet);
}
