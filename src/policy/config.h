/* The settings that hold for all servers, from settings.json in the config folder. */
#pragma once
#include <stdint.h>

#include "base/error.h"

typedef struct {
    uint64_t cache_bytes;
} Config;

/* A missing file gives the defaults. A failure has STATUS_USAGE. */
int config_load(Config *ret_config, Error *err);
/* The same for the file's text. */
int config_parse(Span text, Config *ret_config, Error *err);
/* Reads a limit for the cache, as the file and `gc` spell it. */
int config_parse_size(const char *text, uint64_t *ret_bytes, Error *err);
