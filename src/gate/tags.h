/*
 * Clones of one snapshot may make up the same task id or request state. So the client sees each
 * with its machine's number in front, such as "fw3.", and no machine sees that tag.
 */
#pragma once
#include <stdint.h>

#include "gate/message.h"

/* What to tag besides the related task in `_meta`. */
enum {
    TAG_TASKS = 1 << 0, /* the message is about the server's own tasks */
    TAG_STATE = 1 << 1, /* `requestState` */
};

/* Each appends the text of a message that has no problem, otherwise byte for byte. */
void tags_add(Buf *out, const Message *message, unsigned what, uint32_t number);
void tags_remove(Buf *out, const Message *message, unsigned what);
/* Whether `value` is a string with a tag, and whose. */
bool tag_read(Span value, uint32_t *ret_number);
