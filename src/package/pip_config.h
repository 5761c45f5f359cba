/* The indexes that pip and uv are set to use. The current folder has no say. */
#pragma once
#include "package/registry.h"

/*
 * Sets in `settings` the few keys of a pip.conf that matter here, as SECTION.KEY=VALUE, in place of
 * earlier values. The lines of a value are joined by spaces.
 */
void pip_config_add_text(StrList *settings, Span text);
/* Adds those of the system's and the user's pip.conf. */
int pip_config_read(StrList *settings, Error *err);
/* What pip would take from our `variable`, else from `key`; or NULL. It may hold a password. */
const char *pip_config_setting(const StrList *settings, const char *variable, const char *key);
/* Fills a zeroed `registry` from such settings and our environment. */
int pip_config_from_settings(const StrList *settings, Registry *registry, Error *err);
/* The same, after pip_config_read(). */
int pip_config_load(Registry *registry, Error *err);
