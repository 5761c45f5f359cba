#include <ctype.h>

#include "base/alloc.h"
#include "describe.h"
#include "policy/permits.h"
#include "secret/store.h"

void words_split(const char *text, const char *separator, StrList *words)
{
    while (*text) {
        const char *end = strstr(text, separator) ?: strchr(text, '\0');
        if (end > text)
            strlist_take(words, xstrndup(text, (size_t)(end - text)));
        text = *end ? end + strlen(separator) : end;
    }
}

void choices_add(const char *name, const char *value_name, StrList *words)
{
    if (!value_name)
        return;
    if (strcmp(name, "roots") == 0) {
        for (RootsMode mode = 0; mode < ROOTS_MODE_COUNT; mode++)
            strlist_add(words, roots_mode_name(mode));
    } else if (strcmp(name, "pin") == 0) {
        for (PinMode mode = 0; mode < PIN_MODE_COUNT; mode++)
            strlist_add(words, pin_mode_name(mode));
    } else if (strcmp(name, "isolation") == 0) {
        for (Isolation tier = ISOLATION_AUTO; tier <= ISOLATION_WASM; tier++)
            strlist_add(words, isolation_name(tier));
    } else if (strcmp(name, "permit") == 0) {
        for (Permit permit = PERMIT_NONE + 1; permit < PERMIT_COUNT; permit++)
            strlist_add(words, permits_word(permit));
    } else if (strcmp(name, "type") == 0) {
        for (SecretType type = 0; type < SECRET_TYPE_COUNT; type++)
            strlist_add(words, secret_type_name(type));
    } else if (strcmp(name, "store") == 0 && strcmp(value_name, "WHERE") == 0) {
        for (KeptIn place = KEPT_IN_KEYRING; place <= KEPT_IN_FILE; place++)
            strlist_add(words, kept_in_name(place));
    } else if (islower((unsigned char)value_name[0]) && strchr(value_name, '|')) {
        words_split(value_name, "|", words);
    }
}
