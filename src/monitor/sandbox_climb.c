/*
 * A machine climbs from the stage that it was restored at to the top of its ladder:
 *
 *   boot ─ save ─ launch ─ park ─ save ─ handshake ─ park ─ save ─ calls
 *            └ BOOTED              └ LOADED                   └ GREETED
 *
 * Every restore and every save ends in wake(), and proceed() then takes the next step.
 */
#include <errno.h>

#include "base/alloc.h"
#include "monitor/sandbox_state.h"
#include "monitor/shortage.h"
#include "monitor/timing.h"

enum {
    /* A server that never falls idle is parked all the same after this long. */
    LOAD_IDLE_LIMIT_MS = 3000,
    GREET_IDLE_LIMIT_MS = 400,
    EMULATION_FACTOR = 7,
    SAVED_STDERR_BYTES = 64 * 1024,
};

static void hand_over(Sandbox *sandbox)
{
    if (sandbox->stdio_fd < 0)
        return;
    MachineState state = MACHINE_UNGREETED;
    if (sandbox->ladder->at == STAGE_GREETED) {
        state = MACHINE_GREETED;
    } else if (sandbox_will_be_saved(sandbox)) {
        state = MACHINE_TO_GREET;
        sandbox->awaits |= AWAITS_GREETED;
    }
    timing_mark("ready");
    sandbox->events->on_ready(sandbox->context, state, buf_span(&sandbox->parts[PART_TRANSCRIPT]),
                              MOVE_FD(sandbox->stdio_fd));
}

static void park(Sandbox *sandbox, uint32_t idle_limit_ms)
{
    bool emulated = sandbox->plan->host->tier == ISOLATION_EMULATED;
    sandbox->awaits |= AWAITS_PARKED;
    timer_start(sandbox->deadline, STEP_LIMIT_MS);
    agent_park(sandbox->agent, idle_limit_ms * (emulated ? EMULATION_FACTOR : 1));
}

static void launch(Sandbox *sandbox)
{
    AUTO_BUF Buf order = {0};
    Error err;
    if (plan_put_launch(sandbox->plan, &order, &err) < 0)
        sandbox_fail(sandbox, &err);
    else
        agent_launch(sandbox->agent, sandbox_will_be_saved(sandbox), buf_span(&order));
}

static void proceed(Sandbox *sandbox)
{
    if (!MOVE_VALUE(sandbox->launched, true)) {
        launch(sandbox);
        return;
    }
    if (sandbox->ladder->at == STAGE_BOOTED && sandbox_will_be_saved(sandbox)) {
        sandbox_show_progress(sandbox, "loading the server");
        park(sandbox, LOAD_IDLE_LIMIT_MS);
        return;
    }
    if (!sandbox_will_be_saved(sandbox))
        worker_send(sandbox->files, FILES_STOP_NOTING, (Span){0}, -1);
    agent_connect(sandbox->agent);
    hand_over(sandbox);
    timer_stop(sandbox->deadline);
    if (MOVE_VALUE(sandbox->gate_waits, false))
        sandbox->events->on_resumed(sandbox->context);
}

static void wake(Sandbox *sandbox)
{
    if (sandbox->exited || (sandbox->awaits & (AWAITS_FILES | AWAITS_RUNNING)))
        return;
    if (sandbox->launched)
        worker_send(sandbox->files, FILES_RESUME, (Span){0}, -1);
    agent_wake(sandbox->agent);
    /* A server that runs needs nothing more, so its input need not wait for the answer. */
    if (sandbox->ladder->at >= STAGE_LOADED)
        agent_connect(sandbox->agent);
}

static void on_awake(void *context)
{
    Sandbox *sandbox = context;
    timing_mark("awake");
    sandbox->unproven = false;
    /* The time in the order to wake is late by as long as waking took. */
    agent_set_clock(sandbox->agent);
    proceed(sandbox);
}

static void on_running(void *context)
{
    Sandbox *sandbox = context;
    timing_mark("running");
    sandbox->awaits &= ~AWAITS_RUNNING;
    wake(sandbox);
}

static void give_up_saving(Sandbox *sandbox, bool for_good)
{
    ladder_give_up(sandbox->ladder, for_good);
    wake(sandbox);
}

static void write_snapshot(Sandbox *sandbox, Span devices)
{
    buf_free(&sandbox->parts[PART_DEVICES]);
    buf_add_span(&sandbox->parts[PART_DEVICES], devices);
    Error err;
    int memory_fd = machine_memory_fd(sandbox->machine);
    if ((devices.size == 0 ? error_set(&err, -ENOTSUP, "QEMU cannot save this machine")
                           : ladder_save(sandbox->ladder, memory_fd, sandbox->parts, &err)) < 0) {
        ladder_give_up(sandbox->ladder, false);
        error_prefix(&err, "the next start will be slow, because no snapshot was saved");
        console_write_error(sandbox->commons->console, &err);
    }
    timing_mark("saved");
}

static void on_stopped(void *context, Span devices)
{
    Sandbox *sandbox = context;
    if (!sandbox_will_be_saved(sandbox))
        return;
    /* Asked only now, when the guest can learn no more. Its clones would all hold that answer. */
    if (egress_was_used(sandbox->egress))
        ladder_give_up(sandbox->ladder, true);
    else
        write_snapshot(sandbox, devices);
    sandbox->awaits |= AWAITS_RUNNING;
    machine_resume(sandbox->machine);
}

static void save(Sandbox *sandbox)
{
    if (sandbox->awaits & (AWAITS_TRANSCRIPT | AWAITS_FILES_STATE | AWAITS_PARKED))
        return;
    Stage next = sandbox->ladder->at + 1;
    Error err;
    if (!sandbox_will_be_saved(sandbox) ||
        (next >= STAGE_LOADED && sandbox->parts[PART_FILES].size == 0) ||
        (next == STAGE_GREETED && sandbox->parts[PART_TRANSCRIPT].size == 0))
        give_up_saving(sandbox, false);
    else if (machine_stop(sandbox->machine, &err) < 0)
        sandbox_fail(sandbox, &err);
}

static void on_booted(void *context)
{
    Sandbox *sandbox = context;
    timing_mark("booted");
    if (sandbox_will_be_saved(sandbox))
        save(sandbox);
    else
        on_running(sandbox);
}

static void on_started(void *context)
{
    timing_mark("started");
    proceed(context);
}

static void on_parked(void *context, ParkOutcome outcome)
{
    Sandbox *sandbox = context;
    timing_mark("parked");
    sandbox->awaits &= ~AWAITS_PARKED;
    if (outcome != PARK_DONE) {
        sandbox->awaits &= ~AWAITS_TRANSCRIPT;
        /* A slow host may have caught it in the middle of a denial, and next time will not. */
        give_up_saving(sandbox, outcome == PARK_REFUSED || egress_was_used(sandbox->egress));
        return;
    }
    sandbox->awaits |= AWAITS_FILES_STATE;
    worker_send(sandbox->files, FILES_SAVE, (Span){0}, -1);
}

int sandbox_greeted(Sandbox *sandbox, bool to_save)
{
    /* It may cross the server's exit. */
    if (sandbox->exited)
        return 0;
    if (!(sandbox->awaits & AWAITS_GREETED))
        return -EBADMSG;
    sandbox->awaits &= ~AWAITS_GREETED;
    if (!to_save) {
        ladder_give_up(sandbox->ladder, false);
        worker_send(sandbox->files, FILES_STOP_NOTING, (Span){0}, -1);
        return 0;
    }
    sandbox->gate_waits = true;
    sandbox->awaits |= AWAITS_TRANSCRIPT;
    park(sandbox, GREET_IDLE_LIMIT_MS);
    return 0;
}

void sandbox_take_transcript(Sandbox *sandbox, Span transcript)
{
    /* A hostile guest can make the gate send one at any time. */
    if (!(sandbox->awaits & AWAITS_TRANSCRIPT))
        return;
    sandbox->awaits &= ~AWAITS_TRANSCRIPT;
    buf_add_span(&sandbox->parts[PART_TRANSCRIPT], transcript);
    save(sandbox);
}

static void on_stderr(void *context, Span bytes)
{
    Sandbox *sandbox = context;
    Buf *saved = &sandbox->parts[PART_STDERR];
    if (sandbox_will_be_saved(sandbox) && saved->size < SAVED_STDERR_BYTES)
        buf_add_span(saved, bytes);
    console_write_stderr(sandbox->commons->console, bytes);
    if (console_is_full(sandbox->commons->console))
        agent_link_pause(sandbox->agent, true);
}

static void on_shortage(void *context, Shortage shortage)
{
    const Sandbox *sandbox = context;
    Error hint;
    shortage_describe(shortage, sandbox->plan->policy, &hint);
    hints_add(sandbox->commons->hints, &hint, record_last_call(sandbox->commons->record));
}

static void on_exited(void *context, int status, bool out_of_memory)
{
    Sandbox *sandbox = context;
    timing_mark("exited");
    ladder_give_up(sandbox->ladder, false);
    timer_stop(sandbox->deadline);
    /* The machine lives on until its output is read, but its grants end here. */
    worker_free(MOVE_PTR(sandbox->files));
    egress_free(MOVE_PTR(sandbox->egress));
    sandbox->exited = true;
    sandbox->awaits = 0;
    /* What it printed may say why it ended. */
    hand_over(sandbox);
    sandbox->events->on_exited(sandbox->context, status, out_of_memory);
}

static void on_files_ready(Sandbox *sandbox, bool holds)
{
    timing_mark("checked");
    const Ladder *ladder = sandbox->ladder;
    if (!holds) {
        sandbox_start_again(sandbox);
        return;
    }
    Error err;
    if (record_machine(sandbox->commons->record, sandbox->number, stage_name(ladder->origin),
                       &err) < 0) {
        sandbox_fail(sandbox, &err);
        return;
    }
    if (sandbox->number == 0)
        console_write_stderr(sandbox->commons->console, buf_span(&sandbox->parts[PART_STDERR]));
    /* The gate can answer the handshake while the machine is still being restored. */
    if (ladder->at == STAGE_GREETED)
        hand_over(sandbox);
    sandbox->awaits &= ~AWAITS_FILES;
    wake(sandbox);
}

int sandbox_take_files_message(void *context, uint32_t type, Reader *payload)
{
    Sandbox *sandbox = context;
    if (type == FILES_READY && (sandbox->awaits & AWAITS_FILES)) {
        bool holds = reader_below(payload, 2);
        if (reader_finish(payload) < 0 || (!holds && sandbox->ladder->at < STAGE_LOADED))
            return -EBADMSG;
        on_files_ready(sandbox, holds);
        return 0;
    }
    Span state = payload->rest;
    if (type != FILES_SAVED || !(sandbox->awaits & AWAITS_FILES_STATE) ||
        state.size > FILES_MAX_STATE_BYTES)
        return -EBADMSG;
    sandbox->awaits &= ~AWAITS_FILES_STATE;
    buf_free(&sandbox->parts[PART_FILES]);
    buf_add_span(&sandbox->parts[PART_FILES], state);
    save(sandbox);
    return 0;
}

const MachineEvents SANDBOX_MACHINE_EVENTS = {on_running, on_stopped, sandbox_fail_machine};
const AgentEvents SANDBOX_AGENT_EVENTS = {on_booted, on_awake,  on_started,           on_parked,
                                          on_stderr, on_exited, sandbox_fail_machine, on_shortage};
