/* The little that we need to understand of what QEMU says on its control socket. */
#pragma once
#include "base/buf.h"

enum {
    QMP_MAX_LINE_BYTES = 16 * 1024
};

typedef enum {
    QMP_OTHER,
    QMP_RESUMED,
    QMP_MIGRATED,
    QMP_FAILED, /* a command or a migration, or the line is no JSON */
} QmpNews;

/* Reads one line, which is as untrusted as the VMM. */
QmpNews qmp_read(Span line);
