/* Telling the model what was denied during a call that has failed. */
#pragma once
#include "base/error.h"
#include "gate/message.h"

/* Whether a response is an error, or a tool's result that says it is one. */
bool hinting_applies(const Message *response);
/*
 * Whether such a response speaks of a shortage that `hints` lack. A guest's agent cannot see one
 * that is over before the answer, or an allocation that was refused.
 */
bool hinting_suspects(const Message *response, Span hints, Error *ret_hint);
/*
 * Appends such a response with `hints` in its error's message or after its content, and returns
 * its new body. Returns an absent span if it has no such place.
 */
Span hinting_add(const Message *response, Span hints, Buf *out);
