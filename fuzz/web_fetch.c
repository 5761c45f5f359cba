/* Our own HTTP client and any reply: it ends, keeps its limits, and reads the same in any pieces.
 */
#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/sys.h"
#include "fuzz.h"
#include "web/fetch.h"
#include "wire/frame.h"

enum {
    MAX_BODY_BYTES = 32,
    AMPLE_MS = 3600 * 1000,
};

typedef struct {
    Span rest;
    size_t step;
    int fd;
    bool has_ended;
} Server;

static WebClient *client;
static int dialer_fd;
static int dial_fd;

static void answer_dial(Server *server)
{
    AUTO_BUF Buf dial = {0};
    uint32_t type;
    int pair[2];
    REQUIRE(frame_receive(dialer_fd, DIALER_MAX_MESSAGE_BYTES, &type, &dial, NULL) == 0);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    const Span id = {dial.data, sizeof(uint32_t)};
    REQUIRE(frame_send(dialer_fd, DIALER_CONNECTED, id, pair[0]) == 0);
    close(pair[0]);
    server->fd = pair[1];
}

/* The other side moves whenever the client would wait. */
static int move(void *context, int fd, short events, uint64_t until_us)
{
    Server *server = context;
    REQUIRE(events == POLLIN && until_us > 0 && !server->has_ended);
    size_t size = MIN(server->step, server->rest.size);
    if (fd == dial_fd) {
        answer_dial(server);
    } else if (size > 0) {
        REQUIRE(write(server->fd, server->rest.data, size) == (ssize_t)size);
        server->rest = (Span){server->rest.data + size, server->rest.size - size};
    } else {
        server->has_ended = shutdown(server->fd, SHUT_WR) == 0;
    }
    return 1;
}

static bool fetch(Span bytes, size_t step, uint64_t limit_ms, WebReply *reply)
{
    HttpUrl url;
    REQUIRE(http_url_parse(span_of("http://a.test/"), &url));
    Server server = {bytes, step, -1};
    const WebRequest request = {"GET",
                                &url,
                                .limit_ms = limit_ms,
                                .max_reply_bytes = MAX_BODY_BYTES,
                                .wait = move,
                                .context = &server};
    Error err = {0};
    int r = web_fetch(client, &request, reply, &err);
    close_fd(&server.fd);
    REQUIRE(r == 0 ? reply->body.size <= MAX_BODY_BYTES : r < 0 && err.text[0]);
    REQUIRE(r < 0 || reply->message.body != BODY_SIZED ||
            reply->body.size == reply->message.length);
    return r == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const STARTS[] = {
        "",
        "HTTP/1.1 200 OK\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: ",
        "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
    };
    Error err;
    REQUIRE(client || (sys_socketpair(&dialer_fd, &dial_fd) == 0 &&
                       web_client_new(dial_fd, span_of(""), &client, &err) == 0));
    if (size == 0)
        return 0;
    AUTO_BUF Buf bytes = {0};
    buf_add_text(&bytes, STARTS[data[0] % COUNT_OF(STARTS)]);
    buf_add(&bytes, data + 1, size - 1);
    AUTO(web_reply_free) WebReply whole = {0};
    AUTO(web_reply_free) WebReply pieces = {0};
    bool is_read = fetch(buf_span(&bytes), 16 * 1024, AMPLE_MS, &whole);
    REQUIRE(fetch(buf_span(&bytes), 1 + data[0] / COUNT_OF(STARTS), AMPLE_MS, &pieces) == is_read);
    REQUIRE(!is_read || (whole.message.head.status == pieces.message.head.status &&
                         span_equal(buf_span(&whole.body), buf_span(&pieces.body))));
    /* move() never says that the time is up, as a socket that is kept full would not. */
    AUTO(web_reply_free) WebReply late = {0};
    REQUIRE(!is_read || !fetch(buf_span(&bytes), 16 * 1024, 0, &late));
    return 0;
}
