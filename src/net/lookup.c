#include "net/lookup.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>

#include "base/alloc.h"
#include "base/sys.h"

enum {
    KEPT_US = 30 * 1000 * 1000,
    KEPT_COUNT = 16,
    TRIES = 2,
};

typedef struct {
    pthread_mutex_t lock; /* held while asking, so that a burst for one name asks once */
    char *name;
    uint64_t until_us;
    Addresses addresses;
} Answer;

static Answer answers[KEPT_COUNT] = {[0 ... KEPT_COUNT - 1] = {PTHREAD_MUTEX_INITIALIZER}};

static int ask(const Endpoint *endpoint, Addresses *ret_addresses, Error *err)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    AUTO_FREE char *port = xasprintf("%u", endpoint->port);
    struct addrinfo *found = NULL;
    int r = EAI_AGAIN;
    for (int i = 0; i < TRIES && r == EAI_AGAIN; i++)
        r = getaddrinfo(endpoint->host, port, &hints, &found);
    if (r != 0)
        return error_set(err, -EHOSTUNREACH, "cannot look up %s: %s", endpoint->host,
                         gai_strerror(r));

    *ret_addresses = (Addresses){0};
    for (const struct addrinfo *at = found; at; at = at->ai_next)
        if (at->ai_addrlen <= sizeof(Address) && ret_addresses->count < LOOKUP_MAX_ADDRESSES)
            memcpy(&ret_addresses->items[ret_addresses->count++], at->ai_addr, at->ai_addrlen);
    freeaddrinfo(found);
    return 0;
}

int lookup(const Endpoint *endpoint, Addresses *ret_addresses, Error *err)
{
    AUTO_FREE char *name = endpoint_text(endpoint);
    unsigned hash = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 31 + (unsigned char)*at;
    Answer *answer = &answers[hash % KEPT_COUNT];

    int r = 0;
    pthread_mutex_lock(&answer->lock);
    if (sys_now_us() >= answer->until_us || strcmp(answer->name, name) != 0) {
        r = ask(endpoint, &answer->addresses, err);
        answer->until_us = r < 0 ? 0 : sys_now_us() + KEPT_US;
        free(answer->name);
        answer->name = MOVE_PTR(name);
    }
    *ret_addresses = answer->addresses;
    pthread_mutex_unlock(&answer->lock);
    return r;
}
