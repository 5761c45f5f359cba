/* The words of a Python command, one a line; and after a NUL, the packages of its lock. */
#include "base/alloc.h"
#include "base/endpoint.h"
#include "fuzz.h"
#include "python/pins.h"

static void check_lock(const PythonCommand *command, Span text)
{
    Error err;
    json_auto_t *packages = NULL;
    json_auto_t *checked = NULL;
    json_auto_t *again = NULL;
    if (json_parse(text, "a lock", &packages, &err) < 0 ||
        python_pins_check(command, packages, &checked, &err) < 0)
        return;
    REQUIRE(python_pins_series(checked)[0]);
    REQUIRE(python_pins_check(command, checked, &again, &err) == 0 && json_equal(checked, again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    size_t used = strlen(text);
    AUTO_STRLIST StrList words = {0};
    char *rest = text;
    for (const char *word; (word = strsep(&rest, "\n"));)
        strlist_add(&words, word);
    AUTO(python_command_free) PythonCommand command = {0};
    Error err;
    if (!python_command_matches(&words) || python_command_parse(&words, &command, &err) < 0)
        return 0;

    REQUIRE(command.arguments <= words.count);
    REQUIRE(!command.program || (command.program[0] != '.' && !strchr(command.program, '/')));
    for (size_t i = 0; i < command.requirement_count; i++) {
        const char *address = command.requirements[i].url;
        HttpUrl url;
        REQUIRE(!address || (http_url_parse(span_of(requirement_web_address(address)), &url) &&
                             !url.userinfo.data));
    }
    AUTO_FREE char *spec = python_command_spec(&command);
    AUTO_FREE char *name = python_command_name(&command);
    REQUIRE(spec[0] && name[0] && !strchr(name, '/'));
    if (used < size)
        check_lock(&command, (Span){(const char *)data + used + 1, size - used - 1});
    return 0;
}
