/* What a policy's network comes to on this host, with its registries, proxies and authorities. */
#pragma once
#include "package/registry.h"
#include "policy/policy.h"
#include "wire/egress.h"

typedef struct {
    /* The policy's, with each registry's short name replaced by the rules that it stands for. */
    StrList allow;
    StrList deny;
    ToolGrant *tools; /* one for each of the policy's */
    size_t tool_count;
    StrList on_loopback; /* as in wire/egress.h */
    StrList guest_env;   /* NAME=VALUE that lead the guest's tools to those registries */
    StrList guest_files; /* as in a Registry */
    AptMirrors mirrors;
    Buf dialer_setup; /* a DialerSetup, which may hold a proxy's password */
} Reach;

/* Fills a zeroed `reach`, which the caller frees either way. It is quick without rules. */
int reach_plan(const Policy *policy, Reach *reach, Error *err);
/* Adds the rules that allow, the tools' too, as they would stand in a Reach. */
int reach_expand_allow(const Policy *policy, StrList *rules, Error *err);
void reach_free(Reach *reach);
/* Appends, as PEM, the authorities of this host, of the allowed registries, and of --ca. */
int reach_read_trust(const Policy *policy, Buf *out, Error *err);
