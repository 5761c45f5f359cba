/*
 * A saved state of the file broker, forged. Each step of the input is a place and a byte to put
 * there, in a real state or, after a first byte of 0, the input is the state.
 */
#include <fcntl.h>
#include <linux/fuse.h>

#include "files/request.h"
#include "files/state.h"
#include "files_checkout.h"

static Buf real;

static void save_real_state(void)
{
    fill_checkout();
    Broker *broker = new_broker();
    warm_up(broker, O_RDONLY);
    request(broker, FUSE_READLINK, 10, span_of(""));
    request(broker, FUSE_LOOKUP, 2, (Span){".env", 5});
    request(broker, FUSE_LOOKUP, 3, (Span){"u", 2});
    struct fuse_read_in in = {.fh = 12, .size = 4096};
    request(broker, FUSE_READDIR, 2, (Span){(char *)&in, sizeof(in)});
    REQUIRE(broker_save(broker, &real));
    broker_free(broker);
    broker = new_broker();
    REQUIRE(broker_restore(broker, buf_span(&real)));
    broker_free(broker);
    buf_truncate(&real, real.size - sizeof(uint64_t));
}

/* Whatever it has been told, it must neither serve a secret nor write through a saved handle. */
static void use(Broker *broker)
{
    AUTO_BUF Buf again = {0};
    broker_save(broker, &again);
    for (uint64_t id = 0; id < 16; id++) {
        struct fuse_read_in read = {.fh = id, .size = 4096};
        struct fuse_read_in by_node = {.size = 4096};
        struct fuse_fallocate_in grow = {.fh = id, .length = 100};
        request(broker, FUSE_READ, 1, (Span){(char *)&read, sizeof(read)});
        request(broker, FUSE_READ, id, (Span){(char *)&by_node, sizeof(by_node)});
        request(broker, FUSE_READDIR, 1, (Span){(char *)&read, sizeof(read)});
        request(broker, FUSE_FALLOCATE, 1, (Span){(char *)&grow, sizeof(grow)});
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int home_fd = enter_checkout();
    if (!real.data)
        save_real_state();
    AUTO_BUF Buf state = {0};
    bool whole = size > 0 && data[0] == 0;
    buf_add_span(&state, whole ? (Span){(const char *)data + 1, size - 1} : buf_span(&real));
    for (size_t at = 1; !whole && at + 3 <= size; at += 3)
        state.data[(data[at] * 256U + data[at + 1]) % state.size] = (char)data[at + 2];
    state_seal(&state);

    Broker *broker = new_broker();
    if (broker_restore(broker, buf_span(&state)) && broker->started)
        use(broker);
    broker_free(broker);
    struct stat st;
    REQUIRE(lstat("w/a", &st) == 0 && st.st_size == strlen("ordinary"));
    REQUIRE(fchdir(home_fd) == 0);
    return 0;
}
