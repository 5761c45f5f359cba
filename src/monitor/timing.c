#include "monitor/timing.h"

#include "base/error.h"
#include "base/sys.h"

static uint64_t start_us;

__attribute__((constructor)) static void note_start(void)
{
    if (getenv("FOURWALLS_TIMING"))
        start_us = sys_now_us();
}

void timing_mark(const char *phase)
{
    if (start_us)
        notice("timing %s %.1f", phase, (double)(sys_now_us() - start_us) / 1000);
}
