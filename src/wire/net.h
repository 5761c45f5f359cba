/*
 * The net stream, between the agent and the net broker: the guest's TCP connections, multiplexed.
 *
 * Every payload starts with the u32 id of a connection, which the agent picks below
 * NET_MAX_CONNECTIONS. A side sends no more data than it has credit for, so both can always read
 * the stream, and a slow connection holds up no other. With no connection open the stream has no
 * state, so a saved machine can meet a new broker.
 */
#pragma once

typedef enum {
    /* From the agent: a u32 port, and a string: the name that was resolved, or a bare address. */
    NET_OPEN = 1,
    NET_DATA,   /* bytes, to the end of the payload */
    NET_CREDIT, /* u32: the other side may send this many more bytes */
    NET_END,    /* empty: no more data comes from this side */
    /*
     * u32 whether it failed, which the guest sees as a reset. Nothing more comes from this side,
     * and data sent before it is still delivered. The other side answers with its own at once,
     * unless that has gone, and the id is free when both have. Until then, other frames that cross
     * it are ignored.
     */
    NET_CLOSE,
} NetType;

enum {
    NET_MAX_CONNECTIONS = 4096,
    NET_MAX_DATA_BYTES = 64 * 1024,
    NET_MAX_FRAME_BYTES = NET_MAX_DATA_BYTES + 4,
    /* Each side starts with this much. The receiver may give more than it has taken. */
    NET_FIRST_CREDIT_BYTES = 16 * 1024,
    /* Unused credit never exceeds this. Less runs out while the reader waits for a core. */
    NET_MAX_CREDIT_BYTES = 4 * 1024 * 1024,
    /* For the broker's socket. All other connections wait behind what it holds. */
    NET_QUEUE_BYTES = 1024 * 1024,
};
