/* Numbers as people write them in options. Each parser returns false for anything else. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* "512M", "1.5G", "2 GiB": K, M, G and T are powers of 1024, and no unit means bytes. */
bool units_parse_size(const char *text, uint64_t *ret_bytes);
/* "500ms", "30s", "1.5m", "2h", "1d"; no unit means seconds. Rounds up. */
bool units_parse_time(const char *text, uint64_t *ret_ms);
/* Digits alone. */
bool units_parse_count(const char *text, uint64_t *ret_count);
