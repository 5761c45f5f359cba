/*
 * The saved state: a version, the shares, the FUSE session, the notes, the nodes, the handles and a
 * checksum. It says what the guest knows and holds, never what it may do.
 */
#pragma once
#include "base/buf.h"

enum {
    STATE_VERSION = 1
};

/* Appends the checksum of `state`. That tells damage, and is no defence against a forger. */
void state_seal(Buf *state);
