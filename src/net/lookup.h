/* Names to addresses, for any thread. */
#pragma once
#include <netinet/in.h>

#include "base/endpoint.h"
#include "base/error.h"

enum {
    LOOKUP_MAX_ADDRESSES = 16
};

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

typedef struct {
    Address items[LOOKUP_MAX_ADDRESSES];
    size_t count;
} Addresses;

/*
 * An answer is kept for half a minute. Some versions of npm connect anew for every request, and a
 * resolver that is asked hundreds of times in a row begins to drop questions.
 */
int lookup(const Endpoint *endpoint, Addresses *ret_addresses, Error *err);
