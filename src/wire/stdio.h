/* The stdio stream, between the gate and the guest agent: frames in both directions. */
#pragma once

typedef enum {
    STDIO_DATA = 1, /* bytes for the command's stdin, or from its stdout */
    STDIO_END,      /* empty: that stream has ended */
    STDIO_MARK,     /* empty, from the agent: the server is parked, and this is all it wrote */
} StdioType;

enum {
    STDIO_MAX_DATA_BYTES = 64 * 1024
};
