#include "gate/asks.h"

#include <inttypes.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/jspan.h"

struct Ask {
    uint32_t machine;
    Buf public_id;
    Buf id;
    Buf token; /* empty if it wants no progress */
    Ask *prev;
    Ask *next;
};

static void remove_ask(Asks *asks, Ask *ask)
{
    DL_DELETE(asks->list, ask);
    buf_free(&ask->public_id);
    buf_free(&ask->id);
    buf_free(&ask->token);
    free(ask);
}

void asks_free(Asks *asks)
{
    while (asks->list)
        remove_ask(asks, asks->list);
}

uint64_t asks_new_id(Asks *asks)
{
    return ++asks->last_id;
}

Message asks_add(Asks *asks, uint32_t machine, const Message *request, Buf *room)
{
    Ask *ask = NEW(Ask);
    DL_APPEND(asks->list, ask);
    ask->machine = machine;
    buf_printf(&ask->public_id, "%" PRIu64, asks_new_id(asks));
    buf_add_span(&ask->id, request->id);
    Span public_id = buf_span(&ask->public_id);
    if (request->problem) {
        Message refused = *request;
        buf_add_span(room, public_id);
        refused.id = buf_span(room);
        return refused;
    }
    message_splice(room, request->text, request->id, public_id);
    Message renamed = message_read(buf_span(room), false);
    Span token = message_progress_token(&renamed);
    if (!token.data)
        return renamed;
    if (token.size <= MESSAGE_MAX_ID_BYTES)
        buf_add_span(&ask->token, token);
    AUTO_BUF Buf before = MOVE_VALUE(*room, (Buf){0});
    message_splice(room, buf_span(&before), token, public_id);
    return message_read(buf_span(room), false);
}

bool asks_route(Asks *asks, const Message *message, Buf *out, uint32_t *ret_machine)
{
    bool is_answer = message->kind == MESSAGE_RESPONSE;
    Span name = is_answer ? message->id : jspan_member(message->params, "progressToken");
    Ask *ask = asks->list;
    while (ask && !span_equal(buf_span(&ask->public_id), name))
        ask = ask->next;
    if (!ask || (!is_answer && ask->token.size == 0))
        return false;
    *ret_machine = ask->machine;
    message_splice(out, message->text, name, buf_span(is_answer ? &ask->id : &ask->token));
    if (is_answer)
        remove_ask(asks, ask);
    return true;
}

bool asks_cancel(Asks *asks, uint32_t machine, Span id, Buf *out)
{
    Ask *ask = asks->list;
    while (ask &&
           (ask->machine != machine || (id.data && !message_same_id(buf_span(&ask->id), id))))
        ask = ask->next;
    if (!ask)
        return false;
    AUTO_FREE char *params = xasprintf("{\"requestId\":%s}", ask->public_id.data);
    message_put_request(out, (Span){0}, "notifications/cancelled", span_of(params));
    remove_ask(asks, ask);
    return true;
}
