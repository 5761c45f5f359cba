#include "package/npmrc.h"
#include "fuzz.h"
#include "package/npm_config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_STRLIST StrList settings = {0};
    AUTO(npm_config_free) NpmConfig config = {0};
    Error err;
    npmrc_add_text(&settings, (Span){(const char *)data, size});
    /* The fuzzer must not choose a file to read. */
    strlist_set_variable(&settings, "cafile=");
    unsetenv("NODE_EXTRA_CA_CERTS");
    if (npm_config_from_settings(&settings, &config, &err) < 0)
        return 0;

    AUTO_BUF Buf message = {0};
    AUTO(dialer_setup_free) DialerSetup received = {0};
    put_dialer_setup(&message, &config.registries);
    Reader reader = reader_of(buf_span(&message));
    REQUIRE(dialer_setup_read(&reader, &received) == 0 && received.route_count > 0);
    return 0;
}
