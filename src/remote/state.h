/* What the files of the bridge share. */
#pragma once
#include "gate/lines.h"
#include "remote/bridge.h"
#include "remote/errand.h"
#include "remote/marked.h"
#include "remote/resume.h"

enum {
    /* Of the client's messages that are not yet done with. */
    BRIDGE_MAX_LETTERS = 2 * MCP_MAX_PENDING,
    BRIDGE_MAX_LETTER_BYTES = 128 * 1024 * 1024,
    /* Past either, the server is not read: each of its requests makes one more answer to send. */
    BRIDGE_MAX_BACKLOG_BYTES = 1024 * 1024,
    BRIDGE_MAX_UNSENT_ANSWERS = 256,
    BRIDGE_MAX_SESSION_ID_BYTES = 4096,
    BRIDGE_MAX_NOTICES = 20,
    /* Of tools/list, in search of a tool's marks. */
    BRIDGE_MAX_PAGES = 100,
    /* For a stream to end after its answer, so that its connection can serve again. */
    BRIDGE_LINGER_MS = 1000,
};

typedef enum {
    LETTER_QUEUED,
    LETTER_NEEDS_ENDPOINT, /* of the old transport */
    LETTER_POSTED,
    LETTER_LISTING, /* its errand is our own tools/list */
    LETTER_PAUSED,  /* its stream has ended early */
    LETTER_RESUMED,
    LETTER_AWAITING, /* its answer is to come on the downstream */
    LETTER_LINGERING,
    LETTER_DONE,
} LetterStage;

/* One message for the server. */
typedef struct Letter {
    Buf text;
    Message message;
    Request *entry; /* while it is a request that waits for its answer */
    bool is_own;    /* we have made it, so its answer is not for the gate */
    bool is_modern;
    LetterStage stage;
    Errand *errand;
    Resume resume;
    unsigned session_number; /* in which it was sent */
    bool was_renewed;
    bool has_greeted; /* it has started a new session since it was last queued */
    unsigned page_count;
    Buf listing;
    Buf first_refusal; /* the JSON error that made us try the old transport */
    uint64_t linger_until_us;
    struct Letter *prev, *next;
} Letter;

typedef enum {
    DOWNSTREAM_OFF,
    DOWNSTREAM_ON,
    DOWNSTREAM_PAUSED,
    DOWNSTREAM_RESTING, /* until the server next accepts a request */
} DownstreamStage;

/* The GET on which the server sends what belongs to no request; in the old transport, all. */
typedef struct {
    DownstreamStage stage;
    Errand *errand;
    Resume resume;
    bool was_open;
    uint64_t steady_from_us; /* if it is still open then, its end is no failure; or 0 */
} Downstream;

/* Of the legacy era. */
typedef struct {
    unsigned number; /* changes when the session ends */
    Error ending;    /* why it last did */
    char *id;
    char *version;
    char *endpoint; /* a target */
    Buf greeting;   /* the params of the client's `initialize`, once that has succeeded */
    bool is_lost;   /* so the next request starts another with that greeting */
} RemoteSession;

struct Bridge {
    Way way;
    Lines input;
    bool is_old;     /* the transport is HTTP+SSE */
    bool is_settled; /* for good */
    RemoteSession session;
    Downstream downstream;
    Buf modern_version; /* JSON, if the client's latest request had one */
    MarkedTools tools;

    Letter *letters;
    Pending requests; /* each note is a letter */
    size_t letter_count;
    size_t letter_bytes;
    size_t answer_count;
    unsigned notice_count;

    bool is_leaving;
    Errand *farewell;
    bool has_ended;
};

/* letter.c */

/* Takes over `text`, which is one good message. Our own go before all others. */
Letter *letter_new(Bridge *bridge, Buf *text, bool is_own);
void letter_free(Bridge *bridge, Letter *letter);
/* Whether later messages must wait for it. */
bool letter_bars_the_way(const Letter *letter);
bool letter_is_greeting(const Letter *letter);
bool letter_ends_handshake(const Letter *letter);
/* Marks it as done, with no answer. It frees nothing that a step could still be using. */
void letter_close(Bridge *bridge, Letter *letter);
/* The same, with a JSON error as a request's answer. An absent one is for a malformed answer. */
void letter_refuse(Bridge *bridge, Letter *letter, Span error);
/* The same with an error of our own, which for any other message is a notice. */
void letter_fail(Bridge *bridge, Letter *letter, const Error *cause);

/* outbox.c and replies.c. A step returns whether anything has changed. */

bool outbox_step(Bridge *bridge, Letter *letter, bool is_barred);
void outbox_queue_again(Letter *letter);
/* Asks for a page of tools, as the client of this call would. `cursor` may be absent. */
void outbox_list_tools(Bridge *bridge, Letter *letter, Span cursor);
/* A step for a letter that has an errand. */
bool replies_read(Bridge *bridge, Letter *letter);

/* inbox.c */

/* Appends a JSON error of our own. */
void inbox_put_error(const Bridge *bridge, int code, const Error *cause, Buf *out);
/* Takes what the server has sent in reply to `letter`, or with NULL on the downstream. */
void inbox_take(Bridge *bridge, Letter *letter, Span text);
void inbox_deliver(Bridge *bridge, Span message);
void inbox_notice(Bridge *bridge, const Error *notice);

/* session.c */

void remote_session_free(RemoteSession *session);
void remote_session_add_headers(const Bridge *bridge, StrList *headers);
/* The head of the reply to `initialize`. */
int remote_session_take_head(Bridge *bridge, const HttpHead *reply, Error *err);
/* Its result. */
void remote_session_take_result(Bridge *bridge, Letter *letter, Span result);
void remote_session_lose(Bridge *bridge, const Error *cause);
void remote_session_renew(Bridge *bridge);
/* Our own `initialize` has failed: so do the requests that waited for it. */
void remote_session_give_up(Bridge *bridge, Span error);

/* downstream.c */

/* Does nothing if it is on or paused. */
void downstream_start(Bridge *bridge);
void downstream_stop(Bridge *bridge);
bool downstream_may_bring_more(const Bridge *bridge);
bool downstream_step(Bridge *bridge);
