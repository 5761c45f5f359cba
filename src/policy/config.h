/* The settings that hold for all servers, from settings.json in the config folder. */
#pragma once
#include <stdint.h>

#include "policy/collector.h"
#include "policy/redaction.h"

typedef struct {
    uint64_t cache_bytes;
    char otlp[COLLECTOR_MAX_URL_BYTES + 1]; /* where every session exports to, or "" */
    /* Records past either are erased. 0 for no limit. */
    uint64_t record_age_ms;
    uint64_t record_bytes; /* of all together */
    /* Likewise for what is kept so that writes can be undone. */
    uint64_t undo_age_ms;
    uint64_t undo_bytes;
    uint64_t min_release_age_ms; /* 0 for none */
} Config;

/* A missing file gives the defaults. A failure has STATUS_USAGE. */
int config_load(Config *ret_config, Error *err);
/* The same, which also adds to `redaction` what no server's record may hold. */
int config_load_redaction(Config *ret_config, Redaction *redaction, Error *err);
/* The same for the file's text. */
int config_parse(Span text, Config *ret_config, Error *err);
/* Reads a limit for the cache, as the file and `gc` spell it. */
int config_parse_size(const char *text, uint64_t *ret_bytes, Error *err);
/* Reads days or hours, or "none" as 0. */
int config_parse_age(const char *text, uint64_t *ret_ms, Error *err);
