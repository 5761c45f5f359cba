/* The one place that decides whether untrusted text is JSON. */
#include <ctype.h>
#include <errno.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/text.h"

typedef struct {
    const char *at;
    const char *end;
    Span *keys; /* of the objects that are open */
    size_t key_count;
    size_t key_capacity;
    Span repeated_key;
} Checker;

static int check_value(Checker *checker, unsigned depth);

static int peek(const Checker *checker)
{
    return checker->at < checker->end ? (unsigned char)*checker->at : -1;
}

static bool take(Checker *checker, int byte)
{
    if (peek(checker) != byte)
        return false;
    checker->at++;
    return true;
}

static void skip_space(Checker *checker)
{
    while (take(checker, ' ') || take(checker, '\t') || take(checker, '\r') || take(checker, '\n'))
        ;
}

static bool take_word(Checker *checker, const char *word)
{
    for (; *word; word++)
        if (!take(checker, *word))
            return false;
    return true;
}

static bool take_digits(Checker *checker)
{
    const char *start = checker->at;
    while (peek(checker) >= '0' && peek(checker) <= '9')
        checker->at++;
    return checker->at > start;
}

static bool take_number(Checker *checker)
{
    take(checker, '-');
    if (!take(checker, '0') && !take_digits(checker))
        return false;
    if (take(checker, '.') && !take_digits(checker))
        return false;
    if (!take(checker, 'e') && !take(checker, 'E'))
        return true;
    if (!take(checker, '+'))
        take(checker, '-');
    return take_digits(checker);
}

static bool take_escape(Checker *checker)
{
    if (!take(checker, 'u')) {
        int byte = peek(checker);
        return byte > 0 && strchr("\"\\/bfnrt", byte) && take(checker, byte);
    }
    for (int i = 0; i < 4; i++) {
        if (!isxdigit(peek(checker)))
            return false;
        checker->at++;
    }
    return true;
}

static bool take_string(Checker *checker)
{
    if (!take(checker, '"'))
        return false;
    for (;;) {
        int byte = peek(checker);
        if (byte < 0x20)
            return false;
        if (byte >= 0x80) {
            uint32_t point;
            Span rest = {checker->at, (size_t)(checker->end - checker->at)};
            size_t length = utf8_decode(rest, &point);
            if (length == 0)
                return false;
            checker->at += length;
            continue;
        }
        checker->at++;
        if (byte == '"')
            return true;
        if (byte == '\\' && !take_escape(checker))
            return false;
    }
}

static int check_key(Checker *checker)
{
    skip_space(checker);
    const char *start = checker->at;
    if (!take_string(checker))
        return -EBADMSG;
    if (checker->key_count == JSPAN_MAX_KEYS)
        return -E2BIG;
    if (checker->key_count == checker->key_capacity) {
        checker->key_capacity = checker->key_capacity * 2 + 32;
        checker->keys = xreallocarray(checker->keys, checker->key_capacity, sizeof(Span));
    }
    checker->keys[checker->key_count++] = (Span){start, (size_t)(checker->at - start)};
    skip_space(checker);
    return take(checker, ':') ? 0 : -EBADMSG;
}

static int compare_keys(const void *a, const void *b)
{
    return jspan_compare_strings(*(const Span *)a, *(const Span *)b);
}

/* Sorting, unlike hashing, has no input that makes it quadratic. */
static void close_keys(Checker *checker, size_t first)
{
    size_t count = checker->key_count - first;
    checker->key_count = first;
    if (count < 2)
        return;
    Span *keys = checker->keys + first;
    qsort(keys, count, sizeof(Span), compare_keys);
    for (size_t i = 1; i < count; i++)
        if (jspan_compare_strings(keys[i - 1], keys[i]) == 0)
            checker->repeated_key = keys[i];
}

static int check_container(Checker *checker, int closer, unsigned depth)
{
    if (depth == JSPAN_MAX_DEPTH)
        return -E2BIG;
    skip_space(checker);
    if (take(checker, closer))
        return 0;

    size_t first_key = checker->key_count;
    do {
        int r = closer == '}' ? check_key(checker) : 0;
        if (r == 0)
            r = check_value(checker, depth + 1);
        if (r < 0)
            return r;
        skip_space(checker);
    } while (take(checker, ','));
    close_keys(checker, first_key);
    return take(checker, closer) ? 0 : -EBADMSG;
}

static int check_value(Checker *checker, unsigned depth)
{
    skip_space(checker);
    if (take(checker, '{'))
        return check_container(checker, '}', depth);
    if (take(checker, '['))
        return check_container(checker, ']', depth);

    int first = peek(checker);
    const char *word = first == 't' ? "true" : first == 'f' ? "false" : "null";
    bool good = first == '"'       ? take_string(checker)
                : first == word[0] ? take_word(checker, word)
                                   : take_number(checker);
    return good ? 0 : -EBADMSG;
}

int jspan_check(Span text, Span *ret_value, Error *err)
{
    if (text.size == 0)
        return error_set(err, -EBADMSG, "not JSON: it is empty");
    Checker checker = {.at = text.data, .end = text.data + text.size};
    skip_space(&checker);
    const char *start = checker.at;
    int r = check_value(&checker, 0);
    free(checker.keys);
    Span value = {start, (size_t)(checker.at - start)};
    if (r == -E2BIG)
        return error_set(err, r, "JSON with more than %d levels or %d keys in an object",
                         JSPAN_MAX_DEPTH, JSPAN_MAX_KEYS);
    if (r == 0)
        skip_space(&checker);
    if (r < 0 || checker.at != checker.end)
        return error_set(err, -EBADMSG, "not JSON at byte %td", checker.at - text.data + 1);

    *ret_value = value;
    Span key = checker.repeated_key;
    if (key.data)
        return error_set(err, -ENOTUNIQ, "JSON with the key %.*s twice in one object",
                         (int)(key.size < 80 ? key.size : 80), key.data);
    return 0;
}
