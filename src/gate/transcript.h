/* What a server wrote during a saved handshake. It is stored with the snapshot. */
#pragma once
#include "base/buf.h"

enum {
    TRANSCRIPT_VERSION = 1
};

typedef enum {
    TOPIC_HANDSHAKE,
    TOPIC_TOOLS,
    TOPIC_PROMPTS,
    TOPIC_COUNT,
} Topic;

/* Starts as {0}. */
typedef struct {
    Buf answers[TOPIC_COUNT]; /* each a JSON object on one line; a list's may be empty */
    bool refused;             /* the handshake's answer is an error and not a result */
    Buf rest;                 /* all else that it wrote, which may end within a line */
} Transcript;

void transcript_put(Buf *out, const Transcript *transcript);
/* Takes any bytes. Returns 0, or -EBADMSG and leaves `ret_transcript` alone. */
int transcript_read(Span bytes, Transcript *ret_transcript);
/* The size that transcript_put() would add. */
size_t transcript_size(const Transcript *transcript);
void transcript_free(Transcript *transcript);
