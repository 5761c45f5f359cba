/* The hosts that an entry names. Private to this folder. */
#pragma once
#include "wrap/draft.h"

/* Adds HOST[:PORT] for an HTTP or PostgreSQL URL that plainly names one. Returns whether it does.
 */
bool wrap_add_url_host(const WrapDraft *draft, Span url, StrList *hosts);
