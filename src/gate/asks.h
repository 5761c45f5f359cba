/*
 * The requests that several machines have put to one client. Each gets a number of ours as its id
 * and its progress token, so that none can be taken for another machine's.
 */
#pragma once
#include <stdint.h>

#include "gate/message.h"

typedef struct Ask Ask;

/* Starts as {0}. The relay bounds it, by answering what it refuses. */
typedef struct {
    Ask *list;
    uint64_t last_id;
} Asks;

void asks_free(Asks *asks);
/* An id that no other request to the client has. */
uint64_t asks_new_id(Asks *asks);

/* Notes a request that has an id. Returns it as the client gets it, borrowing from `room`. */
Message asks_add(Asks *asks, uint32_t machine, const Message *request, Buf *room);
/* Appends the client's response or progress as its machine gets it. False if none waits for it. */
bool asks_route(Asks *asks, const Message *message, Buf *out, uint32_t *ret_machine);
/*
 * Forgets a machine's request with this id, or any one if that is absent, and appends the
 * notification for the client. False if there is none.
 */
bool asks_cancel(Asks *asks, uint32_t machine, Span id, Buf *out);
