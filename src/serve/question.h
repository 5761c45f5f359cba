/* Reading what the front, which may be hostile, sends to `serve`. See front/link.h. */
#pragma once
#include "front/link.h"

/* A field that its type lacks is empty. */
typedef struct {
    FrontType type;
    uint32_t number;
    Span token;     /* points into the payload */
    Span name;      /* likewise: a server or a replica; it holds no NUL */
    Span principal; /* likewise */
} FrontQuestion;

/* Returns 0, or -EBADMSG for anything but a whole message that the front may send. */
int front_question_read(uint32_t type, Reader *payload, FrontQuestion *ret_question);
