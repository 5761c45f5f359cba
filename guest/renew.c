/* What a machine cannot know by itself: fresh randomness and the time. */
#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <sys/ioctl.h>
#include <time.h>

#include "agent.h"

int renew_randomness(Span seed, Error *err)
{
    struct {
        int entropy_bits;
        int size;
        char bytes[CONTROL_SEED_BYTES];
    } pool = {CONTROL_SEED_BYTES * 8, CONTROL_SEED_BYTES, {0}};
    memcpy(pool.bytes, seed.data, seed.size);
    AUTO_CLOSE int fd = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    if (fd < 0 || ioctl(fd, RNDADDENTROPY, &pool) < 0 || ioctl(fd, RNDRESEEDCRNG) < 0)
        return error_sys(err, -errno, "the guest cannot reseed its kernel");
    return 0;
}

void renew_clock(uint64_t now_ns)
{
    struct timespec now = {(time_t)(now_ns / 1000000000), (long)(now_ns % 1000000000)};
    clock_settime(CLOCK_REALTIME, &now);
}
