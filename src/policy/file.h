/* Reading the text of a policy file. This touches no file: policy_load() judges the values. */
#pragma once
#include "policy/options.h"

enum {
    POLICY_VERSION = 1,
    POLICY_MAX_FILE_BYTES = 1024 * 1024,
};

/* Fills a zeroed `settings`, which the caller frees either way. Errors begin with "line N". */
int policy_file_parse(Span text, Settings *settings, Error *err);
