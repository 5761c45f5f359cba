/*
 * The package jail. fourwalls-fetch enters it and forks; then each half gives up what only the
 * other needs. Each function fills a zeroed Jail.
 */
#pragma once
#include "jail/jail.h"
#include "package/fetch_setup.h"

/* For jail_enter(). It has a network of its own, with nothing but loopback. */
void fetch_confine(const FetchSetup *setup, Jail *jail);
/* For jail_tighten(). The tool can make threads but no process, so neither git nor a script. */
void fetch_confine_tool(const FetchSetup *setup, Jail *jail);
/* For jail_tighten(). The proxy holds sockets of the host's network: no files, and no connect(). */
void fetch_confine_proxy(Jail *jail);
