/* npm's only way out of its jail: an HTTP proxy that gets its sockets from the dialer. */
#pragma once
#include <uv.h>

/*
 * Serves the non-blocking `listen_fd` for the rest of the process's life. A connection that the
 * dialer denies or cannot make ends the process by child_fail(): npm would retry for a minute, and
 * would leave an optional package out in silence.
 */
void proxy_start(uv_loop_t *loop, int listen_fd, int dialer_fd);
