/*
 * Finding out who waits for a line that cannot be parsed, because it is too long or malformed.
 *
 * This is a guess in constant memory. It only ever chooses who gets an error; nothing that it
 * reads is passed on.
 */
#pragma once
#include "gate/message.h"

/* Gets a message with a kind and perhaps an id and a method, which is valid during the call. */
typedef void SkimFound(void *context, Message *message);

typedef struct {
    char bytes[MESSAGE_MAX_ID_BYTES];
    size_t size; /* counts on past the array */
} SkimToken;

/* Starts as {.found, .context}. */
typedef struct {
    SkimFound *found;
    void *context;

    size_t found_count;
    size_t depth;
    size_t message_depth; /* 1, or 2 in a batch */
    bool stopped;
    bool in_string;
    bool escaped;

    struct {
        bool open;
        bool in_value;
        bool has_version;
        bool has_id;
        bool has_method;
        bool has_body;
        SkimToken key;
        SkimToken value;
        SkimToken id;
        SkimToken method;
    } message;
} Skim;

/* Reads on in the line. It finds at most MCP_MAX_PENDING messages. */
void skim_feed(Skim *skim, Span bytes);
/* Ends the line, and with it a message that was cut short. */
void skim_end(Skim *skim);
