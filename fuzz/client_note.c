/* A damaged note fails or fits, and never reaches outside the config. */
#include "base/sha256.h"
#include "clients/note.h"
#include "clients/stencil.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char TEXT[] = "[mcp_servers.a]\ncommand='fourwalls'\nargs=['run','--','x']\n";
    /* An unknown token is looked up in the secret store, which must not be a real one. */
    setenv("XDG_STATE_HOME", "/nonexistent", 1);
    AUTO_JSON_VALUE json_t *exact = json_loadb((const char *)data, size, 0, NULL);
    if (!exact)
        return 0;
    Error err;
    AUTO_STRLIST StrList tokens = {0};
    AUTO_BUF Buf filled = {0};
    strlist_add_all(&tokens, (char *[]){"T", "a/\xf0\x9f\x98\x80\xff", NULL});
    (void)stencil_fill(exact, &tokens, &filled, &err);

    AUTO(client_config_free) ClientConfig config = {0};
    REQUIRE(client_config_parse("/a.toml", span_of(TEXT), &config, &err) == 0);
    char digest[SHA256_HEX_SIZE];
    sha256_of(span_of(strchr(TEXT, '\'')), digest);
    json_object_set_new(exact, "digest", json_string(digest));
    if (!json_object_get(exact, "size"))
        json_object_set_new(exact, "size", json_integer(strlen(strchr(TEXT, '\''))));
    AUTO_JSON_VALUE json_t *note = json_pack("{s:O}", "exact_words", exact);
    AUTO_SPLICES Splices edits = {&config.layout->doc};
    if (!note_get_exact(note, NOTE_WORDS, &config, 0, &tokens, &edits))
        return 0;
    for (size_t i = 0; i < edits.count; i++)
        REQUIRE(edits.items[i].end <= config.text.size);
    AUTO(client_config_free) ClientConfig after = {0};
    const ClientEntry *entry = &config.entries[0];
    (void)splices_apply(&edits, &config, 0, &entry->command, &entry->env, &after, &err);
    return 0;
}
