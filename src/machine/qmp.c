#include "machine/qmp.h"

#include "base/jspan.h"

QmpNews qmp_read(Span line)
{
    Span message;
    Error ignored;
    if (jspan_check(line, &message, &ignored) < 0 || jspan_member(message, "error").data)
        return QMP_FAILED;
    Span event = jspan_member(message, "event");
    if (jspan_is_string(event, "RESUME"))
        return QMP_RESUMED;
    if (!jspan_is_string(event, "MIGRATION"))
        return QMP_OTHER;
    Span status = jspan_member(jspan_member(message, "data"), "status");
    if (jspan_is_string(status, "completed"))
        return QMP_MIGRATED;
    return jspan_is_string(status, "failed") ? QMP_FAILED : QMP_OTHER;
}
