#include "policy/shipped_index.h"

#include "fuzz.h"
#include "policy/policy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(shipped_index_free) ShippedIndex index = {0};
    Error err = {0};
    if (shipped_index_parse((Span){(const char *)data, size}, &index, &err) < 0) {
        REQUIRE(err.text[0] != '\0');
        return 0;
    }
    for (size_t i = 0; i < index.count; i++) {
        const ShippedEntry *entry = &index.entries[i];
        REQUIRE(policy_name_is_valid(entry->name) && entry->summary);
        REQUIRE(shipped_index_find(&index, entry->name) != NULL);
    }
    return 0;
}
