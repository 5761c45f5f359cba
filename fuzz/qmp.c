#include "machine/qmp.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    QmpNews news = qmp_read((Span){(const char *)data, size});
    /* Good news takes an event. */
    REQUIRE(news == QMP_OTHER || news == QMP_FAILED || memchr(data, '{', size));
    return 0;
}
