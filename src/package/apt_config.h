/* The archives that apt is set to use, and its proxies. */
#pragma once
#include "package/registry.h"

typedef struct {
    StrList addresses;  /* of the sources that are enabled */
    AptMirrors mirrors; /* those among them, as they are written */
    StrList settings;   /* the proxies, with keys such as acquire::http::proxy */
} AptConfig;

void apt_config_free(AptConfig *config);
/* These add a .list file, a .sources file and an apt.conf. */
void apt_config_add_list(AptConfig *config, Span text);
void apt_config_add_sources(AptConfig *config, Span text);
void apt_config_add_settings(AptConfig *config, Span text);
/* Fills a zeroed `registry` from a folder like /etc/apt. With no mirror, it adds Debian's own. */
int apt_config_load(const char *folder, Registry *registry, Error *err);
