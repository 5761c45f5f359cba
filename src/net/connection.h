/*
 * What the broker's files share. A connection is a state machine: an event only wakes it, and its
 * current phase then does what it can without waiting.
 *
 *     admit.c      raw bytes, TLS or HTTP?
 *     exchange.c   a request: read, judged, recorded, sent       reply.c   and its reply
 *     login.c      PostgreSQL's login                            relay.c   bytes, both ways
 *     refusal.c    denials and failures
 */
#pragma once
#include "base/timer.h"
#include "credential/postgres.h"
#include "net/broker.h"
#include "net/dials.h"
#include "net/duplex.h"
#include "net/judge.h"
#include "net/mux.h"
#include "wire/channel.h"

enum {
    /* For one read whose bytes we must look at before we know where they go. */
    CONNECTION_READ_BYTES = 16 * 1024
};

typedef struct Connection Connection;
typedef struct Exchange Exchange;

/* Returns whether anything changed, so that it is worth calling again. */
typedef bool Phase(Connection *connection);

struct NetBroker {
    uv_loop_t *loop;
    NetBrokerSpec spec;
    NetJudge *judge;
    Channel *gate;
    Dials *dials;
    Mux *mux;
    bool ended;

    Connection *connections;
    size_t connection_count;
    size_t peak_count; /* since memory was last given back */
    Connection *ready;
    uv_idle_t idle;

    size_t held_bytes;
    uint64_t denials_paid_ms; /* the time until which denials have used up their rate */
};

/* A denial that waits for its turn on the record. */
typedef struct {
    Error why;
    unsigned status; /* 0 if the guest speaks no HTTP */
    bool silent;
    bool must_wait;
} Refusal;

struct Connection {
    NetBroker *broker;
    Phase *phase; /* NULL once it has finished */
    Endpoint to;
    Duplex guest;
    Timer *timer;
    bool late; /* that timer has run out */
    Timer *orphan_timer;

    /* What the record calls the work under way. */
    const char *protocol;
    char *method;
    char *target;
    bool judged;   /* anything at all */
    bool recorded; /* `end` has yet to be reported */
    NetEndReport end;
    bool on_grant;
    bool as_public; /* only the lone star allows it */

    Duplex server;
    Endpoint server_is;
    bool server_on_grant;  /* it has served the grant in force */
    bool server_as_public; /* it was dialed for such work */
    bool server_got_body;  /* of any request */
    Dial *dial;
    Error *dial_error;

    /* Bodies, or all the bytes of a relay. */
    Transfer up;
    Transfer down;
    Exchange *exchange;
    PostgresLogin *login;
    Refusal *refusal;
    unsigned lingered;
    bool still_sending;

    Connection *prev, *next;
    Connection *ready_prev, *ready_next;
};

/* broker.c */
void connection_wake(void *context);

/* connection.c */
Connection *connection_new(NetBroker *broker, Transport *guest);
/* Runs a few steps, and wakes it again if there are more. Returns false once it has finished. */
bool connection_run(Connection *connection);
void connection_free(Connection *connection);
/* Sets `late` after that long. 0 is no limit. */
void connection_set_limit(Connection *connection, uint64_t ms);
/* Returns true, for a Phase to return. So do all below that return bool and change the phase. */
bool connection_enter(Connection *connection, Phase *phase, uint64_t limit_ms);

/* Judges the work that is to come. With NULL, that is raw bytes to the connection's endpoint. */
NetVerdict connection_ask(Connection *connection, const NetQuestion *question, Error *why);
/* Counts the work against any grant that it rests on, and records it as allowed. Or refuses it. */
int connection_allow(Connection *connection, NetVerdict verdict, SecretSet secrets, Error *why);
uint64_t connection_report(const Connection *connection, SecretSet secrets, const char *denial);
/* If the work is on record: reports its end. `error` may be NULL. */
void connection_report_end(Connection *connection, const char *error);

/* Only for work that is on record. */
void connection_dial(Connection *connection);
/* Returns 1 once there is a socket, 0 to wait, or what a DialDone gets for a failure. */
int connection_dialed(Connection *connection, Error *err);
/* The same for the handshake, after duplex_start_tls(). */
int connection_secured(Connection *connection, Error *err);
void connection_drop_server(Connection *connection, bool reset);

/* Ends the record with `error`, and resets both sides. */
bool connection_abort(Connection *connection, const char *error);
/* Sends the guest what it has yet to get, and closes in good order. */
bool connection_close(Connection *connection);

/* refusal.c. `why` holds a clause, and may hold a fix. `status` is 0 where there is no HTTP. */
bool connection_refuse(Connection *connection, NetVerdict verdict, unsigned status,
                       const Error *why);
/* Records a waiting denial now. */
void connection_record_refusal(Connection *connection);
/* For allowed work that cannot be done. With `http`, the guest gets a 502. */
bool connection_fail(Connection *connection, bool http, const Error *err);
/* The same for a failure of connection_dialed(), which may be a denial. */
bool connection_fail_dial(Connection *connection, bool http, int code, const Error *err);
/* Appends a whole reply that explains `err`, or says nothing if that is NULL. */
void connection_answer(Connection *connection, unsigned status, const Error *err);

/* admit.c. `name` is as the guest spelled it. */
void admit_begin(Connection *connection, const char *name, uint16_t port);
/* Refuses a connection that has not said what it wants, unless its host is granted. */
bool admit_give_up(Connection *connection);

/* Each of these starts a phase. */
bool exchange_begin(Connection *connection);
bool login_begin(Connection *connection, NetVerdict verdict, const Scope *scope);
/* Records, dials and relays. */
bool relay_open(Connection *connection, NetVerdict verdict);
/* With both sides connected. Takes over the optional `filter`, for what the server sends. */
bool relay_begin(Connection *connection, Filter *filter);

/* Frees all that belongs to one request or relay. */
void exchange_clear(Connection *connection);
