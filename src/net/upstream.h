/* Going through the user's HTTP proxy. */
#pragma once
#include "base/error.h"
#include "wire/dialer.h"

enum {
    UPSTREAM_MAX_REPLY_BYTES = 16 * 1024
};

/* Sends CONNECT on the non-blocking `fd`, and reads the reply's head and nothing more. */
int upstream_open_tunnel(int fd, const DialerRoute *route, int timeout_ms, Error *err);
/* The status of a whole head, 0 if more must come, or -EBADMSG. */
int upstream_reply_status(Span head);
