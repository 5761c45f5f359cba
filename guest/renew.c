/* What a machine cannot know by itself: fresh randomness and the time. */
#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <time.h>

#include "agent.h"
#include "base/sys.h"
#include "base/text.h"

/* Held, because the command may remove or unmount their paths. */
static int random_fd = -1;
static int boot_id_fd = -1;

int renew_prepare(Error *err)
{
    random_fd = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    boot_id_fd = open("/boot_id", O_WRONLY | O_CREAT | O_CLOEXEC, 0444);
    if (random_fd < 0 || boot_id_fd < 0 ||
        mount("/boot_id", "/proc/sys/kernel/random/boot_id", NULL, MS_BIND, NULL) < 0)
        return error_sys(err, -errno, "the guest cannot reach its kernel's generator");
    return 0;
}

static bool renew_boot_id(void)
{
    unsigned char id[16];
    sys_random(id, sizeof(id));
    id[6] = (id[6] & 0x0f) | 0x40; /* a version 4 UUID */
    id[8] = (id[8] & 0x3f) | 0x80;
    char text[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx\n";
    char digits[2 * sizeof(id) + 1];
    text_hex(id, sizeof(id), digits);
    for (size_t i = 0, next = 0; text[i]; i++)
        if (text[i] == 'x')
            text[i] = digits[next++];
    return pwrite(boot_id_fd, text, sizeof(text) - 1, 0) > 0;
}

int renew_randomness(Span seed, Error *err)
{
    struct {
        int entropy_bits;
        int size;
        char bytes[CONTROL_SEED_BYTES];
    } pool = {CONTROL_SEED_BYTES * 8, CONTROL_SEED_BYTES, {0}};
    memcpy(pool.bytes, seed.data, seed.size);
    if (ioctl(random_fd, RNDADDENTROPY, &pool) < 0 || ioctl(random_fd, RNDRESEEDCRNG) < 0 ||
        !renew_boot_id())
        return error_sys(err, -errno, "the guest cannot reseed its kernel");
    return 0;
}

void renew_clock(uint64_t now_ns)
{
    struct timespec now = {(time_t)(now_ns / 1000000000), (long)(now_ns % 1000000000)};
    clock_settime(CLOCK_REALTIME, &now);
}
