#include "gate/servers.h"

#include "base/alloc.h"
#include "gate/fresh.h"

struct Servers {
    const MachineHost *host;
    Relay *relay;
    Greeter *first; /* machine 0; NULL until it has been asked for */
    Fresh *fresh;   /* under `fresh_calls` it then owns that, and all others */
    Buf inbox;      /* from the relay, a line each */
    uint64_t opening_due_us;
    bool fresh_calls;
    Demand demand;
};

Servers *servers_new(const MachineHost *host, Relay *relay, bool fresh_calls)
{
    Servers *servers = NEW(Servers);
    servers->host = host;
    servers->relay = relay;
    servers->fresh_calls = fresh_calls;
    servers->opening_due_us = host->now_us() + SERVERS_OPENING_WAIT_US;
    return servers;
}

void servers_free(Servers *servers)
{
    if (servers->fresh)
        fresh_free(servers->fresh);
    else
        greeter_free(servers->first);
    buf_free(&servers->inbox);
    free(servers);
}

Greeter *servers_find(const Servers *servers, uint32_t number)
{
    if (servers->fresh)
        return fresh_find(servers->fresh, number);
    return number == 0 ? servers->first : NULL;
}

void servers_send(Servers *servers, Span message)
{
    buf_reserve(&servers->inbox, message.size + 1);
    buf_add_span(&servers->inbox, message);
    buf_add_byte(&servers->inbox, '\n');
}

static void want_first(Servers *servers, const Opening *opening)
{
    servers->opening_due_us = RELAY_NEVER;
    servers->first = greeter_new(servers->host, 0, opening);
    if (servers->fresh_calls)
        servers->fresh = fresh_new(servers->host, servers->relay, servers->first);
}

/* Returns whether the message is for a machine. A ping does not say which one the client needs. */
static bool take_opening(Servers *servers, Span text)
{
    Message message = message_read(text, false);
    AUTO(opening_free) Opening opening = opening_of(&message);
    if (opening.era == ERA_NONE && message.kind == MESSAGE_REQUEST &&
        message_is(&message, "ping")) {
        AUTO_BUF Buf pong = {0};
        message_put_response(&pong, message.id, false, span_of("{}"));
        buf_add_byte(&pong, '\n');
        relay_from_server(servers->relay, buf_span(&pong));
        return false;
    }
    want_first(servers, &opening);
    return true;
}

static void empty_inbox(Servers *servers)
{
    AUTO_BUF Buf inbox = MOVE_VALUE(servers->inbox, (Buf){0});
    Span line;
    for (Span lines = buf_span(&inbox);
         servers->demand != DEMAND_NONE && lines_next(&lines, &line);) {
        if (!servers->first && !take_opening(servers, line))
            continue;
        if (servers->fresh)
            fresh_send(servers->fresh, line);
        else
            greeter_send(servers->first, line);
    }
}

static uint64_t advance_first(Servers *servers)
{
    Greeter *first = servers->first;
    uint64_t due_us = greeter_expire(first);
    relay_from_server(servers->relay, buf_span(&first->output));
    buf_consume(&first->output, first->output.size);
    if (first->ended)
        relay_server_ended(servers->relay);
    return due_us;
}

uint64_t servers_advance(Servers *servers)
{
    uint64_t due_us;
    do {
        empty_inbox(servers);
        if (servers->host->now_us() >= servers->opening_due_us)
            want_first(servers, &(Opening){0});
        if (servers->fresh)
            due_us = fresh_advance(servers->fresh, servers->demand);
        else
            due_us = servers->first ? advance_first(servers) : servers->opening_due_us;
    } while (servers->inbox.size > 0 || due_us == 0);
    return due_us;
}

void servers_wind_down(Servers *servers)
{
    if (servers->demand == DEMAND_AHEAD)
        servers->demand = DEMAND_AS_NEEDED;
    servers->opening_due_us = RELAY_NEVER;
}

void servers_stop(Servers *servers)
{
    servers_wind_down(servers);
    servers->demand = DEMAND_NONE;
}
