/* What the monitor and its children read from each other. The first byte picks the message. */
#include <limits.h>

#include "base/path.h"
#include "choices.h"
#include "fuzz.h"
#include "jail/child.h"
#include "oauth/setup.h"
#include "wire/files.h"
#include "wire/frame.h"
#include "wire/gate.h"

static void require_text(Span text)
{
    REQUIRE(text.data && text.size <= REPORT_MAX_TEXT_BYTES);
}

static void read_frames(Span input)
{
    uint32_t type;
    Span payload;
    while (frame_peek(input, 256, &type, &payload) > 0) {
        AUTO_BUF Buf again = {0};
        frame_put(&again, type, payload);
        REQUIRE(payload.size <= 256 && again.size <= input.size);
        REQUIRE(memcmp(again.data, input.data, again.size) == 0);
        input = (Span){input.data + again.size, input.size - again.size};
    }
}

static void read_call(Span input)
{
    Reader reader = reader_of(input);
    CallReport report;
    if (report_read_call(&reader, &report) < 0)
        return;
    require_text(report.method);
    require_text(report.tool);
    require_text(report.denial);
}

static void read_result(Span input)
{
    Reader reader = reader_of(input);
    ResultReport report;
    REQUIRE(report_read_result(&reader, &report) < 0 || report.body.size < input.size);
}

static void read_file(Span input)
{
    Reader reader = reader_of(input);
    FileReport report;
    if (report_read_file(&reader, &report) < 0)
        return;
    require_text(report.op);
    require_text(report.path);
    require_text(report.to);
    require_text(report.denial);
}

/* Whatever a child says, it is a failure, and shows as at most two lines without an escape. */
static void require_failure(const Error *err)
{
    REQUIRE(err->code < 0 && err->status > 0);
    AUTO_BUF Buf shown = {0};
    error_format(err, &shown);
    size_t lines = 0;
    for (size_t i = 0; i < shown.size; i++)
        lines += (unsigned char)shown.data[i] < ' ';
    REQUIRE(lines == (err->fix[0] ? 2 : 1));
}

static void read_failure(Span input)
{
    Reader reader = reader_of(input);
    Error err;
    if (!child_read_failure(input, &err))
        reader_error(&reader, &err);
    require_failure(&err);
}

/* A setup that is accepted has only one spelling. */
static void read_gate_setup(Span input)
{
    Reader reader = reader_of(input);
    AUTO(gate_setup_free) GateSetup setup = {0};
    if (gate_setup_read(&reader, &setup) == 0) {
        AUTO_BUF Buf again = {0};
        put_gate_setup(&again, &setup);
        REQUIRE(setup.mode < GATE_MODE_COUNT && span_equal(buf_span(&again), input));
    }
}

static void read_files_setup(Span input)
{
    Reader reader = reader_of(input);
    AUTO(files_setup_free) FilesSetup setup = {0};
    if (files_setup_read(&reader, &setup) == 0) {
        AUTO_BUF Buf again = {0};
        put_files_setup(&again, &setup);
        REQUIRE(setup.share_count <= FILES_MAX_SHARES && span_equal(buf_span(&again), input));
    }
}

/*
 * Returns a type, which is the first byte, and adds its payload. So that lengths fit, the second
 * byte has a bit for each of the first fields: a number from two bytes, or a text up to a 0xff.
 */
static uint32_t make_message(Span bytes, Buf *payload)
{
    Reader input = reader_of(bytes);
    uint32_t type = next_byte(&input) % 16;
    for (unsigned shape = next_byte(&input) % 16; shape > 1; shape /= 2) {
        if (shape % 2) {
            const char *end = memchr(input.rest.data, 0xff, input.rest.size);
            size_t size = end ? (size_t)(end - input.rest.data) : input.rest.size;
            put_bytes(payload, reader_raw(&input, size));
            (void)reader_raw(&input, end != NULL);
        } else {
            uint16_t number;
            reader_copy(&input, &number, sizeof(number));
            put_u32(payload, number);
        }
    }
    buf_add_span(payload, input.rest);
    return type;
}

static void read_gate_order(uint32_t type, Span input)
{
    Reader reader = reader_of(input);
    GateOrder order;
    if (gate_order_read(type, &reader, &order) < 0)
        return;
    REQUIRE(type >= GATE_WANT && type <= GATE_RELEASE);
    AUTO_BUF Buf again = {0};
    put_u32(&again, order.number);
    if (type == GATE_GREETED)
        put_u32(&again, order.to_save);
    else if (type != GATE_RELEASE)
        put_bytes(&again, order.bytes);
    REQUIRE(span_equal(buf_span(&again), input));
}

/* No root climbs, and none comes before a folder that holds it. */
static void read_roots(Span input)
{
    Reader reader = reader_of(input);
    AUTO_STRLIST StrList roots = {0};
    if (gate_roots_read(&reader, &roots) < 0)
        return;
    REQUIRE(roots.count > 0 && roots.count <= GATE_MAX_ROOTS);
    for (size_t i = 0; i < roots.count; i++) {
        const char *root = roots.items[i];
        AUTO_FREE char *closed = path_join(root, "x");
        REQUIRE(root[0] == '/' && strlen(root) < PATH_MAX && !strstr(root, "//"));
        REQUIRE(!strstr(closed, "/../") && !strstr(closed, "/./"));
        for (size_t later = i + 1; later < roots.count; later++)
            REQUIRE(!(path_beneath(roots.items[later], root) ?: "")[0]);
    }
}

static void read_remote_news(uint32_t type, Span input)
{
    Reader reader = reader_of(input);
    RemoteNews news;
    if (remote_news_read(type, &reader, &news) < 0)
        return;
    if (type == REMOTE_ENDED) {
        require_failure(&news.cause);
        return;
    }
    REQUIRE(type == REMOTE_CHALLENGED && (news.status == 401 || news.status == 403));
    AUTO_BUF Buf again = {0};
    put_u32(&again, news.status);
    put_bytes(&again, news.challenge);
    REQUIRE(span_equal(buf_span(&again), input));
}

/* What the monitor passes on for a login, the dialer reads as the endpoint that was checked. */
static void read_dial(uint32_t type, Span input)
{
    Reader reader = reader_of(input);
    DialerRequest request;
    if (dialer_request_read(type, &reader, &request) < 0)
        return;
    REQUIRE(type == (request.as_public ? DIALER_DIAL_PUBLIC : DIALER_DIAL));
    /* Port 0 is how the monitor says that no request is on record. */
    REQUIRE(request.to.port != 0);
    AUTO_BUF Buf again = {0};
    put_u32(&again, request.id);
    put_endpoint(&again, &request.to);
    reader = reader_of(buf_span(&again));
    DialerRequest heard;
    REQUIRE(dialer_request_read(type, &reader, &heard) == 0);
    REQUIRE(heard.id == request.id && endpoint_equal(&heard.to, &request.to));
}

static void put_ascii(Buf *out, const char *text, char lowest)
{
    for (const char *at = text; *at; at++)
        REQUIRE(*at >= lowest && *at <= '~');
    put_string(out, text);
}

/* A token goes into a header, a code to a terminal, and the others into the store. */
static void read_login_request(uint32_t type, Span input)
{
    Reader reader = reader_of(input);
    AUTO(oauth_request_free) OauthRequest request = {0};
    if (oauth_request_read(type, &reader, &request) < 0)
        return;
    REQUIRE(type >= OAUTH_TIE && type <= OAUTH_FAILED);
    if (type == OAUTH_FAILED)
        require_failure(&request.failure);
    if (type == OAUTH_FAILED || type == OAUTH_LISTEN)
        return;
    AUTO_BUF Buf again = {0};
    if (type == OAUTH_TIE) {
        REQUIRE(request.issuer[0]);
        put_ascii(&again, request.issuer, '!');
    } else if (type == OAUTH_SHOW) {
        put_string(&again, request.address);
        put_ascii(&again, request.code, ' ');
    } else {
        put_ascii(&again, request.token, '!');
        put_u32(&again, request.life_s);
        put_ascii(&again, request.state, ' ');
    }
    REQUIRE(span_equal(buf_span(&again), input));
}

/* Each reader gets each type, since it must refuse those of others. */
static void read_typed(Span input)
{
    AUTO_BUF Buf payload = {0};
    uint32_t type = make_message(input, &payload);
    read_gate_order(type, buf_span(&payload));
    read_roots(buf_span(&payload));
    read_remote_news(type, buf_span(&payload));
    read_dial(type, buf_span(&payload));
    read_login_request(type, buf_span(&payload));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const READERS[])(Span) = {
        read_frames,  read_call,       read_result,      read_file,
        read_failure, read_gate_setup, read_files_setup, read_typed,
    };
    if (size > 0)
        READERS[data[0] % COUNT_OF(READERS)]((Span){(const char *)data + 1, size - 1});
    return 0;
}
