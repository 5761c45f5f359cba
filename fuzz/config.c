#include "policy/config.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Config config;
    Error err = {0};
    if (config_parse((Span){(const char *)data, size}, &config, &err) < 0)
        REQUIRE(err.text[0] != '\0');
    return 0;
}
