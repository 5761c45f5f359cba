/* The few of the user's npm settings that the download obeys. The current folder has no say. */
#pragma once
#include "base/error.h"
#include "package/npm_tools.h"
#include "wire/dialer.h"

typedef struct {
    DialerSetup registries; /* all that the jail may reach, and through which proxy */
    Buf npmrc;              /* holds the registries' passwords, so it stays in memory */
    Buf ca;                 /* PEM, in place of Node's own authorities; may be empty */
    Buf extra_ca;           /* PEM, in addition to them; may be empty */
} NpmConfig;

/* Reads the environment and the user's, global and built-in npmrc into a zeroed `config`. */
int npm_config_load(const NpmTools *tools, NpmConfig *config, Error *err);
/* The part of that which follows the reading; see npmrc.h for `settings`. */
int npm_config_from_settings(const StrList *settings, NpmConfig *config, Error *err);
void npm_config_free(NpmConfig *config);
