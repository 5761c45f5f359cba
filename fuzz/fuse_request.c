/*
 * A hostile guest on a small checkout. Each step of the input is an opcode, a node, a size and
 * that many bytes; what is left at the end is offered as the raw stream.
 */
#include "files_checkout.h"

static const char *const GUARDED[] = {"w/.env", "w/.git/config", "w/ro/a", "outside"};

static void check_guarded(void)
{
    for (size_t i = 0; i < COUNT_OF(GUARDED); i++) {
        AUTO_BUF Buf text = {0};
        Error err;
        struct stat st;
        REQUIRE(lstat(GUARDED[i], &st) == 0 && st.st_nlink == 1 && !(st.st_mode & S_IXUSR));
        REQUIRE(file_read(GUARDED[i], 100, &text, &err) == 0);
        REQUIRE(span_equal(buf_span(&text), span_of(SECRET)) ||
                span_equal(buf_span(&text), span_of("fixed")));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int home_fd = enter_checkout();
    fill_checkout();
    Broker *broker = new_broker();
    warm_up(broker, O_RDWR);
    while (size >= 3 && data[2] <= size - 3) {
        request(broker, data[0] % 64, data[1] % 32, (Span){(const char *)data + 3, data[2]});
        size -= 3U + data[2];
        data += 3U + data[2];
    }
    serve(broker, (Span){(const char *)data, size});
    AUTO_BUF Buf state = {0};
    broker_save(broker, &state);
    broker_free(broker);
    check_guarded();
    REQUIRE(fchdir(home_fd) == 0);
    return 0;
}
