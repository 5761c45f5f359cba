#include "flows.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <utlist.h>

#include "base/alloc.h"
#include "wire/codec.h"
#include "wire/frame.h"

enum {
    DATA_HEAD_BYTES = sizeof(FrameHeader) + sizeof(uint32_t),
    /* So that a full frame is two whole writes to the port. */
    READ_BYTES = NET_MAX_DATA_BYTES - DATA_HEAD_BYTES,
    FULL_OUTPUT_BYTES = 64 * 1024,
    /* A flow whose reader keeps up earns a larger window, while there is any left to lend. */
    MAX_WINDOW_BYTES = NET_MAX_CREDIT_BYTES,
    MAX_LENT_BYTES = 16 * 1024 * 1024,
    /* Larger ones come only from the first half of that, so that a few flows cannot take it all. */
    FAIR_WINDOW_BYTES = 1024 * 1024,
    MAX_UNSENT_BYTES = 64 * 1024,
    PROBE_AFTER_S = 30,
};

struct Flow {
    uint32_t id;
    int fd; /* -1 once the guest's side is over */
    Flow *prev, *next;
    bool is_queued;

    /* From the guest. */
    size_t credit;
    bool is_readable;
    bool is_broken; /* it takes no more */
    bool is_waiting;
    bool sent_end;
    bool sent_close;

    /* To the guest. */
    Buf pending;
    size_t window;
    size_t owed; /* delivered, and not yet given back as credit */
    bool is_blocked;
    bool got_end;
    bool passed_end;
    bool got_close;
    bool got_failure;
};

static void set_option(const Flow *flow, int level, int name, int value)
{
    setsockopt(flow->fd, level, name, &value, sizeof(value));
}

static void reset_socket(int *fd)
{
    setsockopt(*fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close_fd(fd);
}

static int watch(const Flows *flows, const Flow *flow, int operation)
{
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLET, {.u32 = flow->id}};
    return epoll_ctl(flows->epoll_fd, operation, flow->fd, &event);
}

static void enqueue(Flows *flows, Flow *flow)
{
    if (!MOVE_VALUE(flow->is_queued, true))
        DL_APPEND(flows->queue, flow);
}

static void dequeue(Flows *flows, Flow *flow)
{
    if (MOVE_VALUE(flow->is_queued, false))
        DL_DELETE(flows->queue, flow);
}

static void set_waiting(Flows *flows, Flow *flow, bool is_waiting)
{
    flows->waiting_count -= flow->is_waiting;
    flows->waiting_count += is_waiting;
    flow->is_waiting = is_waiting;
}

static void send_number(Flows *flows, const Flow *flow, NetType type, size_t number)
{
    const uint32_t payload[] = {flow->id, (uint32_t)number};
    frame_put(&flows->output, type, (Span){(const char *)payload, sizeof(payload)});
}

static void send_close(Flows *flows, Flow *flow, bool failed)
{
    if (MOVE_VALUE(flow->sent_close, true))
        return;
    send_number(flows, flow, NET_CLOSE, failed);
    set_waiting(flows, flow, true);
}

static void end_socket(Flows *flows, Flow *flow, bool failed)
{
    send_close(flows, flow, failed);
    /* A child between fork and exec holds a copy, which would keep it in the set. */
    if (flow->fd >= 0)
        watch(flows, flow, EPOLL_CTL_DEL);
    if (failed)
        reset_socket(&flow->fd);
    close_fd(&flow->fd);
    buf_free(&flow->pending);
}

static void flow_free(Flows *flows, Flow *flow)
{
    dequeue(flows, flow);
    flows->lent_bytes -= flow->window - NET_FIRST_CREDIT_BYTES;
    flows->by_id[flow->id] = NULL;
    free(flow);
}

void flows_open(Flows *flows, int fd, const char *host, uint16_t port)
{
    uint32_t id = 0;
    while (id < NET_MAX_CONNECTIONS && flows->by_id[id])
        id++;
    if (id == NET_MAX_CONNECTIONS) {
        reset_socket(&fd);
        return;
    }
    Flow *flow = flows->by_id[id] = NEW(Flow);
    *flow = (Flow){id, fd, .credit = NET_FIRST_CREDIT_BYTES, .window = NET_FIRST_CREDIT_BYTES};
    flows->open_count++;
    set_waiting(flows, flow, true);

    AUTO_BUF Buf payload = {0};
    put_u32(&payload, id);
    put_u32(&payload, port);
    put_string(&payload, host);
    frame_put(&flows->output, NET_OPEN, buf_span(&payload));
    if (fd < 0 || watch(flows, flow, EPOLL_CTL_ADD) < 0) {
        end_socket(flows, flow, true);
        return;
    }
    set_option(flow, SOL_TCP, TCP_NODELAY, true);
    set_option(flow, SOL_TCP, TCP_NOTSENT_LOWAT, MAX_UNSENT_BYTES);
    flows_notice(flows, id, EPOLLIN);
}

void flows_notice(Flows *flows, uint32_t id, uint32_t events)
{
    Flow *flow = flows->by_id[id];
    if (!flow)
        return;
    flow->is_readable |= (events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0;
    flow->is_blocked &= !(events & (EPOLLOUT | EPOLLHUP | EPOLLERR));
    flow->is_broken |= (events & EPOLLERR) != 0;
    enqueue(flows, flow);
}

static bool take_frame(Flows *flows, uint32_t type, Reader *payload)
{
    Flow *flow = flows->by_id[reader_below(payload, NET_MAX_CONNECTIONS)];
    Span data = reader_raw(payload, type == NET_DATA ? payload->rest.size : 0);
    uint32_t number = type == NET_CREDIT || type == NET_CLOSE ? reader_u32(payload) : 0;
    if (reader_finish(payload) < 0 || !flow || flow->got_close)
        return false;
    if (flow->sent_close && type != NET_CLOSE)
        return true;

    enqueue(flows, flow);
    switch (type) {
    case NET_DATA:
        set_waiting(flows, flow, false);
        buf_add_span(&flow->pending, data);
        return !flow->got_end && flow->pending.size + flow->owed <= flow->window;
    case NET_CREDIT:
        flow->credit += number;
        return true;
    case NET_END:
        flow->got_end = true;
        return true;
    case NET_CLOSE:
        send_close(flows, flow, false);
        set_waiting(flows, flow, false);
        flows->open_count--;
        flow->got_close = true;
        flow->got_failure = number;
        return true;
    default:
        return false;
    }
}

bool flows_receive(Flows *flows, Buf *input)
{
    uint32_t type;
    Span payload;
    int r;
    while ((r = frame_peek(buf_span(input), NET_MAX_FRAME_BYTES, &type, &payload)) > 0) {
        Reader reader = reader_of(payload);
        if (!take_frame(flows, type, &reader))
            return false;
        buf_consume(input, sizeof(FrameHeader) + payload.size);
    }
    return r == 0;
}

static void give_credit(Flows *flows, Flow *flow)
{
    if (flow->sent_close || flow->got_end || flow->owed < flow->window / 2)
        return;
    size_t more = flow->pending.size == 0 && flow->window < MAX_WINDOW_BYTES ? flow->window : 0;
    if (flows->lent_bytes + more > MAX_LENT_BYTES / (more < FAIR_WINDOW_BYTES ? 1 : 2))
        more = 0;
    flows->lent_bytes += more;
    flow->window += more;
    send_number(flows, flow, NET_CREDIT, MOVE_VALUE(flow->owed, 0) + more);
}

static void write_to_guest(Flows *flows, Flow *flow)
{
    if (flow->pending.size > 0 && !flow->is_blocked && !flow->is_broken) {
        ssize_t n = send(flow->fd, flow->pending.data, flow->pending.size, MSG_NOSIGNAL);
        flow->is_broken = n < 0 && errno != EAGAIN;
        buf_consume(&flow->pending, n > 0 ? (size_t)n : 0);
        flow->owed += n > 0 ? (size_t)n : 0;
        flow->is_blocked = flow->pending.size > 0;
        give_credit(flows, flow);
    }
    if (flow->pending.size > 0)
        return;
    buf_free(&flow->pending);
    if (flow->got_end && !MOVE_VALUE(flow->passed_end, true))
        shutdown(flow->fd, SHUT_WR);
}

static void send_end(Flows *flows, Flow *flow)
{
    flow->sent_end = true;
    frame_put(&flows->output, NET_END, (Span){(const char *)&flow->id, sizeof(flow->id)});
    /* Only a packet tells a socket that was closed from one that was shut down for writing. */
    set_option(flow, SOL_TCP, TCP_KEEPIDLE, PROBE_AFTER_S);
    set_option(flow, SOL_SOCKET, SO_KEEPALIVE, true);
}

/* One frame, so that each flow has its turn. Without credit it only looks for the end. */
static void read_from_guest(Flows *flows, Flow *flow)
{
    size_t size = flow->credit < READ_BYTES ? flow->credit : READ_BYTES;
    char *frame = buf_reserve(&flows->output, DATA_HEAD_BYTES + size + 1);
    ssize_t n = recv(flow->fd, frame + DATA_HEAD_BYTES, size ?: 1, size ? 0 : MSG_PEEK);
    if (n < 0) {
        flow->is_readable = false;
        flow->is_broken |= errno != EAGAIN;
    } else if (n == 0 && flow->is_broken) {
        flow->is_readable = false;
    } else if (n == 0) {
        send_end(flows, flow);
    } else if (size > 0) {
        const uint32_t head[] = {NET_DATA, (uint32_t)(sizeof(flow->id) + (size_t)n), flow->id};
        memcpy(frame, head, sizeof(head));
        buf_commit(&flows->output, sizeof(head) + (size_t)n);
        flow->credit -= (size_t)n;
        set_waiting(flows, flow, true);
        enqueue(flows, flow);
    }
}

/* After the broker's close. To close ours at once could drop what the guest has yet to get. */
static void drain(Flows *flows, Flow *flow)
{
    /* A guest that is stuck in a write would never come to read. */
    ssize_t n = recv(flow->fd, NULL, READ_BYTES, MSG_TRUNC);
    if (n > 0)
        enqueue(flows, flow);
    flow->is_broken |= n < 0 && errno != EAGAIN;

    int unsent = 0;
    if (!flow->is_broken && flow->pending.size > 0)
        return;
    if (flow->is_broken || ioctl(flow->fd, SIOCOUTQNSD, &unsent) < 0 || unsent == 0) {
        end_socket(flows, flow, flow->got_failure);
        return;
    }
    set_option(flow, SOL_TCP, TCP_NOTSENT_LOWAT, 1);
    watch(flows, flow, EPOLL_CTL_MOD);
}

static void relay(Flows *flows, Flow *flow)
{
    if (flow->is_readable && !flow->sent_end)
        read_from_guest(flows, flow);
    bool has_more = flow->is_readable && !flow->sent_end;
    /* What a broken socket had received still goes out, while there is credit for it. */
    if (flow->is_broken && !(has_more && (flow->is_queued || flows->is_finishing)))
        end_socket(flows, flow, true);
    else if (!has_more && (flows->is_finishing || (flow->sent_end && flow->passed_end)))
        end_socket(flows, flow, false);
}

bool flows_pump(Flows *flows)
{
    while (flows->queue && flows->output.size < FULL_OUTPUT_BYTES) {
        Flow *flow = flows->queue;
        dequeue(flows, flow);
        if (flow->fd >= 0) {
            write_to_guest(flows, flow);
            (flow->got_close ? drain : relay)(flows, flow);
        }
        if (flow->fd < 0 && flow->got_close)
            flow_free(flows, flow);
    }
    return flows->queue != NULL;
}

void flows_finish(Flows *flows)
{
    flows->is_finishing = true;
    for (uint32_t id = 0; id < NET_MAX_CONNECTIONS; id++)
        flows_notice(flows, id, EPOLLIN);
}

void flows_clear(Flows *flows)
{
    for (uint32_t id = 0; id < NET_MAX_CONNECTIONS; id++) {
        if (!flows->by_id[id])
            continue;
        end_socket(flows, flows->by_id[id], true);
        flow_free(flows, flows->by_id[id]);
    }
    buf_free(&flows->output);
    flows->open_count = flows->waiting_count = 0;
}
