/* Replacing a config that its client may save at any moment. */
#pragma once
#include "clients/config.h"

/* Turns `config`, which is the file as it is now, into what is to be saved. */
typedef int ConfigChange(const void *context, ClientConfig *config, Error *err);

/* Reads the file of `seen` again and replaces it all at once. Links to it and its mode stay. */
int config_save(const ClientConfig *seen, ConfigChange *change, const void *context, Error *err);
/* The index in `now` of an entry of `seen`. Fails if it is gone or no longer the same. */
int config_follow(const ClientConfig *seen, size_t entry, const ClientConfig *now, Error *err);
/* Frees `config` and moves `next` into it. */
void config_become(ClientConfig *config, ClientConfig *next);
