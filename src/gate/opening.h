/* What a client says of itself that can shape a server. It keys a snapshot, so it holds no noise.
 */
#pragma once
#include "gate/message.h"

typedef enum {
    ERA_NONE,
    ERA_LEGACY, /* 2024-11-05 to 2025-11-25 */
    ERA_MODERN,
} Era;

/* Starts as {0}, which is no opening. */
typedef struct {
    Era era;
    Buf params; /* of `initialize`, or of any modern request that has none of its own */
} Opening;

/* That of `initialize` or of a modern request. Any other message has none. */
Opening opening_of(const Message *message);
Opening opening_copy(const Opening *opening);
void opening_free(Opening *opening);
bool opening_equal(const Opening *a, const Opening *b);

/* Appends the bytes for GATE_WANT, of which there are none if it is absent or too long. */
void opening_put_key(Buf *out, const Opening *opening);
const char *opening_method(const Opening *opening);
/* The params with which this client asks for a first page. */
Span opening_plain_params(const Opening *opening);
/* Whether a request is this handshake. */
bool opening_is_handshake(const Opening *opening, const Message *request);
/* Whether a request has those plain params, but for noise. */
bool opening_is_plain(const Opening *opening, const Message *request);
/* Whether a result of server/discover names the version that this client speaks. */
bool opening_is_supported(const Opening *opening, Span result);
