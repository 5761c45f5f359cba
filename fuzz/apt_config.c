#include "package/apt_config.h"
#include "base/text.h"
#include "fuzz.h"
#include "net/apt_image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const Span input = {(const char *)data, size};
    AUTO(apt_config_free) AptConfig config = {0};
    apt_config_add_list(&config, input);
    apt_config_add_sources(&config, input);
    apt_config_add_settings(&config, input);
    STRLIST_FOREACH (address, &config.addresses)
        REQUIRE(address[0] && !strpbrk(address, " \t\r\n"));
    STRLIST_FOREACH (setting, &config.settings)
        REQUIRE(text_starts_with(setting, "acquire::http") && !strchr(setting, '\n'));
    REQUIRE(!config.mirrors.archive || strlist_has(&config.addresses, config.mirrors.archive));

    const AptMirrors mirrors = {"http://a.test/debian", "http://a.test/security"};
    AUTO_BUF Buf once = {0};
    AUTO_BUF Buf twice = {0};
    apt_image_rewrite(&mirrors, input, &once);
    apt_image_rewrite(&(AptMirrors){mirrors.archive}, buf_span(&once), &twice);
    REQUIRE(strcmp(buf_span(&once).data, buf_span(&twice).data) == 0);
    return 0;
}
