#include "gate/machines.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/sys.h"
#include "gate/grant_links.h"
#include "gate/runner.h"

Guest *machines_guest(const Machines *machines, uint32_t number)
{
    for (size_t i = 0; i < COUNT_OF(machines->slots); i++)
        if (machines->slots[i].guest && machines->slots[i].number == number)
            return machines->slots[i].guest;
    return NULL;
}

static void tell_bytes(Machines *machines, GateType type, uint32_t number, Span bytes)
{
    AUTO_BUF Buf payload = {0};
    put_u32(&payload, number);
    put_bytes(&payload, bytes);
    machines->tell(machines->context, type, buf_span(&payload));
}

static void tell_want(void *context, uint32_t number, Span opening)
{
    tell_bytes(context, GATE_WANT, number, opening);
}

static void tell_transcript(void *context, uint32_t number, Span bytes)
{
    tell_bytes(context, GATE_TRANSCRIPT, number, bytes);
}

static void tell_greeted(void *context, uint32_t number, bool save)
{
    Machines *machines = context;
    AUTO_BUF Buf payload = {0};
    put_u32(&payload, number);
    put_u32(&payload, save);
    machines->tell(machines->context, GATE_GREETED, buf_span(&payload));
}

static void release(void *context, uint32_t number)
{
    Machines *machines = context;
    AUTO_BUF Buf payload = {0};
    put_u32(&payload, number);
    grant_link_detach(number);
    machines->tell(machines->context, GATE_RELEASE, buf_span(&payload));
    for (size_t i = 0; i < COUNT_OF(machines->slots); i++)
        if (machines->slots[i].number == number)
            guest_free(MOVE_PTR(machines->slots[i].guest));
}

/* So that what this machine changes is put down to its own call, though others run as well. */
static void report_entry(const Relay *relay, uint32_t number, Span text)
{
    Message message = message_read(text, false);
    if (message.kind != MESSAGE_REQUEST || runner_role_of(&message) != ROLE_CALL)
        return;
    uint64_t call = relay_call_of(relay, message.id);
    if (call == 0)
        return;
    AUTO_BUF Buf payload = {0};
    AUTO_BUF Buf answer = {0};
    put_u32(&payload, number);
    put_u64(&payload, call);
    report_ask(REPORT_ENTRY, buf_span(&payload), &answer);
}

static void write_message(void *context, uint32_t number, Span message)
{
    const Machines *machines = context;
    Guest *guest = machines_guest(machines, number);
    if (!guest)
        return;
    if (machines->relay)
        relay_note_entry(machines->relay, number, message);
    if (machines->relay && number > 0)
        report_entry(machines->relay, number, message);
    guest_write(guest, message, span_of("\n"));
}

static size_t backlog(void *context, uint32_t number)
{
    Guest *guest = machines_guest(context, number);
    return guest ? guest_backlog(guest) : 0;
}

void machines_init(Machines *machines, void (*tell)(void *context, GateType type, Span payload),
                   void *context)
{
    *machines = (Machines){
        .host = {tell_want, tell_greeted, tell_transcript, release, write_message, backlog,
                 sys_now_us, machines->id_prefix, machines},
        .tell = tell,
        .context = context,
    };
    uint64_t noise;
    sys_random(&noise, sizeof(noise));
    snprintf(machines->id_prefix, sizeof(machines->id_prefix), "fourwalls-%016" PRIx64, noise);
}

void machines_attach(Machines *machines, uv_loop_t *loop, uint32_t number, int fd,
                     const GuestEvents *events, void *context)
{
    MachineSlot *slot = machines->slots;
    while (slot->guest)
        if (++slot == machines->slots + COUNT_OF(machines->slots))
            abort();
    *slot = (MachineSlot){number, guest_new(loop, fd, events, slot), context};
}
