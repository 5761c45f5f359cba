#include "base/jspan.h"
#include "fuzz.h"

static void visit(Span value)
{
    Span key;
    Span inner;
    int64_t number;
    AUTO_BUF Buf text = {0};
    jspan_decode(value, &text);
    jspan_integer(value, &number);
    for (size_t position = 0; jspan_next_member(value, &position, &key, &inner);) {
        REQUIRE(jspan_kind(key) == JSPAN_STRING && jspan_compare_strings(key, key) == 0);
        visit(inner);
    }
    for (size_t position = 0; jspan_next_item(value, &position, &inner);)
        visit(inner);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Span input = {(const char *)data, size};
    Span value;
    Error err;
    AUTO_BUF Buf quoted = {0};
    jspan_quote(&quoted, input);
    REQUIRE(jspan_check(buf_span(&quoted), &value, &err) == 0);

    if (jspan_check(input, &value, &err) < 0)
        return 0;
    visit(value);
    AUTO_BUF Buf compact = {0};
    jspan_compact(&compact, value);
    REQUIRE(jspan_check(buf_span(&compact), &value, &err) == 0);
    REQUIRE(!memchr(compact.data, '\n', compact.size));
    return 0;
}
