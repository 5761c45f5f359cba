#include "secret/placeholder.h"

#include <ctype.h>

#include "base/base64.h"
#include "base/sha256.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    /* A random text of this length is hex by chance once in ten million times. */
    MIN_HEX_BYTES = 16,
    MIN_SIGNATURE_BYTES = 16,
    MIN_MARKED_BYTES = 28,
};

static const char PREFIXES[][24] = {
    /* GitHub, GitLab, Atlassian, and package registries */
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "gldt-",
    "glrt-",
    "glptt-",
    "ATATT",
    "ATCTT",
    "npm_",
    "pypi-",
    "dckr_pat_",
    /* Slack */
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xoxc-",
    "xoxd-",
    "xoxe-",
    "xoxe.xoxb-",
    "xoxe.xoxp-",
    "xapp-",
    /* Models and search */
    "sk-",
    "sk-proj-",
    "sk-svcacct-",
    "sk-admin-",
    "sk-or-v1-",
    "sk-ant-",
    "sk-ant-api03-",
    "sk-ant-admin01-",
    "sk-ant-oat01-",
    "gsk_",
    "xai-",
    "hf_",
    "r8_",
    "pplx-",
    "tvly-",
    "tvly-dev-",
    "tvly-prod-",
    "fc-",
    "jina_",
    "pcsk_",
    "lsv2_pt_",
    "apify_api_",
    /* Clouds */
    "AIza",
    "ya29.",
    "GOCSPX-",
    "dop_v1_",
    "sbp_",
    "sb_secret_",
    "nfp_",
    "hvs.",
    "dapi",
    "napi_",
    /* Payments and shops */
    "sk_",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "rk_test_",
    "pk_live_",
    "pk_test_",
    "shpat_",
    "shpca_",
    /* Work tools */
    "ntn_",
    "secret_",
    "lin_api_",
    "lin_oauth_",
    "figd_",
    "sntrys_",
    "sntryu_",
    "glsa_",
    "glc_",
    "PMAK-",
    "phx_",
    "pat-na1-",
    "pat-eu1-",
    "SG.",
    "key-",
    "xkeysib-",
    /* A variable that holds the header's whole value. */
    "Bearer ",
};

/* The placeholder so far, and the stream of bytes from which it is drawn. */
typedef struct {
    Buf text;
    const char *seed;
} Draft;

static void add_drawn(Draft *draft, const char *alphabet, size_t size)
{
    AUTO_BUF Buf input = {0};
    for (size_t i = 0; i < size; i++) {
        buf_truncate(&input, 0);
        buf_printf(&input, "fourwalls placeholder %zu %s", draft->text.size, draft->seed);
        char hex[SHA256_HEX_SIZE];
        sha256_of(buf_span(&input), hex);
        hex[7] = '\0';
        buf_add_byte(&draft->text, alphabet[strtoul(hex, NULL, 16) % strlen(alphabet)]);
    }
}

/* Where there is room, it says what it is, for whoever meets it in a server's message. */
static void add_plain(Draft *draft, size_t size)
{
    const char *mark = size >= MIN_MARKED_BYTES ? "fourwalls" : "";
    buf_add_text(&draft->text, mark);
    add_drawn(draft, DIGITS LOWER UPPER, size - strlen(mark));
}

static bool consists_of(const char *text, const char *alphabet)
{
    return text[strspn(text, alphabet)] == '\0';
}

static bool add_aws_key_id(Draft *draft, const char *value)
{
    if (strlen(value) < 16 || !(text_starts_with(value, "AKIA") || text_starts_with(value, "ASIA")))
        return false;
    buf_add(&draft->text, value, 4);
    add_drawn(draft, UPPER "234567", strlen(value) - 4);
    return true;
}

static bool add_hex(Draft *draft, const char *value)
{
    if (strlen(value) < MIN_HEX_BYTES || !consists_of(value, DIGITS "abcdefABCDEF"))
        return false;
    add_drawn(draft, DIGITS "abcdef", strlen(value));
    return true;
}

static bool add_uuid(Draft *draft, const char *value)
{
    static const char PATTERN[] = "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx";
    if (strlen(value) != strlen(PATTERN))
        return false;
    for (size_t i = 0; PATTERN[i]; i++)
        if (PATTERN[i] == '-' ? value[i] != '-' : !isxdigit((unsigned char)value[i]))
            return false;
    for (const char *at = PATTERN; *at; at++)
        if (*at == 'x')
            add_drawn(draft, DIGITS "abcdef", 1);
        else
            buf_add_byte(&draft->text, *at);
    return true;
}

/* Appends the first of `objects` that fits, padded with spaces, as `size` bytes and a dot. */
static bool add_jwt_part(Buf *out, const char *const *objects, size_t size)
{
    size_t room = size * 3 / 4;
    while (*objects && strlen(*objects) > room)
        objects++;
    if (!*objects || size % 4 == 1)
        return false;
    /* These characters never give "+" or "/", so this is Base64url too. */
    AUTO_BUF Buf json = {0};
    buf_printf(&json, "%-*s", (int)room, *objects);
    size_t end = out->size + size;
    base64_encode(out, buf_span(&json));
    buf_truncate(out, end);
    buf_add_byte(out, '.');
    return true;
}

static bool add_jwt(Draft *draft, const char *value)
{
    static const char *const HEADERS[] = {"{\"alg\":\"HS256\",\"typ\":\"JWT\"}",
                                          "{\"alg\":\"HS256\"}", NULL};
    static const char *const CLAIMS[] = {"{\"sub\":\"fourwalls\",\"exp\":4102444800}",
                                         "{\"exp\":4102444800}", "{}", NULL};
    const char *first = strchr(value, '.');
    const char *last = strrchr(value, '.');
    if (!text_starts_with(value, "eyJ") || !consists_of(value, DIGITS LOWER UPPER "-_.") ||
        !first || strchr(first + 1, '.') != last || strlen(last + 1) < MIN_SIGNATURE_BYTES)
        return false;
    AUTO_BUF Buf start = {0};
    if (!add_jwt_part(&start, HEADERS, (size_t)(first - value)) ||
        !add_jwt_part(&start, CLAIMS, (size_t)(last - first - 1)))
        return false;
    buf_add_span(&draft->text, buf_span(&start));
    add_plain(draft, strlen(last + 1));
    return true;
}

/* Clients split such a value at its colon. */
static bool add_user_and_password(Draft *draft, const char *value)
{
    size_t user_size = strspn(value, DIGITS LOWER UPPER "._@+-/");
    if (user_size == 0 || value[user_size] != ':' ||
        strlen(value + user_size + 1) < SECRET_MIN_SOUGHT_BYTES)
        return false;
    add_plain(draft, user_size);
    buf_add_byte(&draft->text, ':');
    add_plain(draft, strlen(value + user_size + 1));
    return true;
}

static size_t known_prefix_size(const char *value)
{
    size_t longest = 0;
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++) {
        size_t size = strlen(PREFIXES[i]);
        if (size > longest && text_starts_with(value, PREFIXES[i]) &&
            strlen(value + size) >= SECRET_MIN_SOUGHT_BYTES)
            longest = size;
    }
    return longest;
}

bool placeholder_knows_shape(const char *word)
{
    enum {
        MIN_RANDOM_BYTES = 12
    };
    if (text_starts_with(word, "eyJ"))
        return strchr(word, '.') != strrchr(word, '.');
    size_t prefix_size = known_prefix_size(word);
    if (prefix_size == 0 || text_starts_with(word, "AKIA") || text_starts_with(word, "ASIA"))
        return false;
    /* A name such as key-value-store-server has only short parts. */
    for (const char *at = word + prefix_size; *at; at++)
        if (strspn(at, DIGITS LOWER UPPER) >= MIN_RANDOM_BYTES)
            return prefix_size > strlen("key-") || text_starts_with(word, "gh") ||
                   strpbrk(at, DIGITS UPPER);
    return false;
}

char *placeholder_for_token(const char *seed, const char *value)
{
    Draft draft = {.seed = seed};
    size_t prefix_size = known_prefix_size(value);
    buf_add(&draft.text, value, prefix_size);
    const char *rest = value + prefix_size;
    if (!add_aws_key_id(&draft, rest) && !add_hex(&draft, rest) && !add_uuid(&draft, rest) &&
        !add_jwt(&draft, rest) && !add_user_and_password(&draft, rest))
        add_plain(&draft, strlen(rest));
    return buf_take(&draft.text);
}

char *placeholder_for_password(const char *seed, size_t size)
{
    Draft draft = {.seed = seed};
    add_plain(&draft, size);
    return buf_take(&draft.text);
}
