#include "policy/units.h"

#include <string.h>
#include <strings.h>

typedef struct {
    const char *spellings[3];
    uint64_t factor;
} Unit;

enum {
    MAX_DIGITS = 18,
    MAX_DECIMALS = 3,
};

/* Shifts up to `max_digits` digits into `*number`, and returns how many. */
static size_t take_digits(const char **text, size_t max_digits, uint64_t *number)
{
    size_t count = 0;
    for (; count < max_digits && **text >= '0' && **text <= '9'; count++)
        *number = *number * 10 + (uint64_t)(*(*text)++ - '0');
    return count;
}

static uint64_t find_factor(const Unit *units, const char *text)
{
    for (; units->factor; units++)
        for (size_t i = 0; i < 3 && units->spellings[i]; i++)
            if (strcasecmp(text, units->spellings[i]) == 0)
                return units->factor;
    return 0;
}

static bool parse_scaled(const char *text, const Unit *units, uint64_t *ret_value)
{
    uint64_t number = 0;
    uint64_t divisor = 1;
    if (take_digits(&text, MAX_DIGITS - MAX_DECIMALS, &number) == 0)
        return false;
    if (*text == '.') {
        text++;
        size_t decimals = take_digits(&text, MAX_DECIMALS, &number);
        if (decimals == 0)
            return false;
        while (decimals-- > 0)
            divisor *= 10;
    }
    uint64_t factor = find_factor(units, text + strspn(text, " "));
    if (factor == 0 || __builtin_mul_overflow(number, factor, &number))
        return false;
    *ret_value = number / divisor + (number % divisor != 0);
    return true;
}

bool units_parse_size(const char *text, uint64_t *ret_bytes)
{
    static const Unit UNITS[] = {
        {{"", "B"}, 1},
        {{"K", "KB", "KiB"}, 1ULL << 10},
        {{"M", "MB", "MiB"}, 1ULL << 20},
        {{"G", "GB", "GiB"}, 1ULL << 30},
        {{"T", "TB", "TiB"}, 1ULL << 40},
        {{NULL}, 0},
    };
    return parse_scaled(text, UNITS, ret_bytes);
}

bool units_parse_time(const char *text, uint64_t *ret_ms)
{
    static const Unit UNITS[] = {
        {{"ms"}, 1},      {{"", "s", "sec"}, 1000}, {{"m", "min"}, 60000},
        {{"h"}, 3600000}, {{"d"}, 86400000},        {{NULL}, 0},
    };
    return parse_scaled(text, UNITS, ret_ms);
}

bool units_parse_count(const char *text, uint64_t *ret_count)
{
    *ret_count = 0;
    return take_digits(&text, MAX_DIGITS, ret_count) > 0 && *text == '\0';
}
