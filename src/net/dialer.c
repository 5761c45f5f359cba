/*
 * fourwalls-dialer: the only jailed process on the host's network. It connects to the endpoints
 * that its setup allows and passes the sockets on. See wire/dialer.h.
 */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "base/alloc.h"
#include "jail/part.h"
#include "net/confine.h"
#include "net/dial.h"
#include "wire/frame.h"

enum {
    WORKER_STACK_BYTES = 256 * 1024
};

typedef struct {
    DialerSetup setup;
    DialPlan *plan;
    sem_t free_workers;
    pthread_mutex_t sending;
} Dialer;

typedef struct {
    Dialer *dialer;
    DialerRequest asked;
} Request;

/* A thread for each request, because the resolver blocks. */
static void *answer(void *context)
{
    AUTO_FREE Request *request = context;
    Dialer *dialer = request->dialer;
    Error err;
    AUTO_CLOSE int fd = dial(dialer->plan, &request->asked.to, request->asked.as_public, &err);

    AUTO_BUF Buf reply = {0};
    put_u32(&reply, request->asked.id);
    DialerType type = DIALER_CONNECTED;
    if (fd < 0) {
        type = fd == -EACCES ? DIALER_DENIED : fd == -EPERM ? DIALER_FORBIDDEN : DIALER_FAILED;
        put_error(&reply, &err);
    }
    pthread_mutex_lock(&dialer->sending);
    /* If the client has gone, the main thread sees that too. */
    (void)frame_send(FD_DIAL, type, buf_span(&reply), fd);
    pthread_mutex_unlock(&dialer->sending);
    sem_post(&dialer->free_workers);
    return NULL;
}

static int serve(Dialer *dialer, Error *err)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);

    AUTO_BUF Buf message = {0};
    for (;;) {
        uint32_t type = 0;
        int r = frame_receive(FD_DIAL, DIALER_MAX_MESSAGE_BYTES, &type, &message, NULL);
        if (r == -ENODATA || r == -ECONNRESET)
            return 0;
        Reader reader = reader_of(buf_span(&message));
        AUTO_FREE Request *request = NEW(Request);
        request->dialer = dialer;
        if (r < 0 || dialer_request_read(type, &reader, &request->asked) < 0)
            return error_set(err, -EBADMSG, "the dialer got a malformed request");

        while (sem_wait(&dialer->free_workers) < 0)
            ;
        pthread_t thread;
        Request *moved = MOVE_PTR(request);
        /* Where the host has no more threads to give, requests take turns. */
        if (pthread_create(&thread, &attributes, answer, moved) != 0)
            answer(moved);
    }
}

static int set_up(Dialer *dialer, Error *err)
{
    AUTO_BUF Buf message = {0};
    int r = part_receive_setup(DIALER_SETUP, DIALER_MAX_SETUP_BYTES, &message, err);
    if (r < 0)
        return r;
    Reader reader = reader_of(buf_span(&message));
    if (dialer_setup_read(&reader, &dialer->setup) < 0)
        return error_set(err, -EBADMSG, "the dialer got a malformed setup");
    r = dial_plan_new(&dialer->setup, &dialer->plan, err);
    if (r < 0)
        return r;
    sem_init(&dialer->free_workers, 0, DIALER_MAX_WORKERS);

    AUTO(jail_free) Jail jail = {0};
    dialer_confine(&jail);
    return jail_enter(&jail, err);
}

int main(void)
{
    Dialer dialer = {.sending = PTHREAD_MUTEX_INITIALIZER};
    Error err;
    if (set_up(&dialer, &err) < 0 || serve(&dialer, &err) < 0)
        child_fail(&err);
    /* At once, because workers may still be using `dialer`. */
    _exit(0);
}
