/* Making one connection. It blocks, and is safe in any thread. */
#pragma once
#include "base/error.h"
#include "wire/dialer.h"

/*
 * Returns the caller's own non-blocking socket to `to`, or -EACCES if `setup` does not allow that
 * endpoint or its addresses. A name that is not allowed is never resolved.
 */
int dial(const DialerSetup *setup, const Endpoint *to, Error *err);
