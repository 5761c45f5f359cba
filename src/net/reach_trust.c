#include <errno.h>

#include "base/pem.h"
#include "net/reach.h"
#include "package/registry_load.h"
#include "wire/egress.h"

_Static_assert((int)PEM_MAX_HOSTS_BYTES >= (int)EGRESS_MAX_TRUST_BYTES,
               "or some would be left out in silence");

static void add_registries(const StrList *rules, StrList *names)
{
    STRLIST_FOREACH (rule, rules)
        if (rule[0] == '@' && !strlist_has(names, rule))
            strlist_add(names, rule);
}

int reach_read_trust(const Policy *policy, Buf *out, Error *err)
{
    AUTO_STRLIST StrList names = {0};
    add_registries(&policy->allow, &names);
    for (size_t i = 0; i < policy->rules.tool_count; i++)
        add_registries(&policy->rules.tools[i].allow, &names);

    pem_add_the_hosts(out);
    STRLIST_FOREACH (name, &names) {
        AUTO(registry_free) Registry registry = {0};
        int r = registry_load(name, policy, &registry, err);
        if (r < 0)
            return r;
        pem_add_certificates(out, buf_span(&registry.ca));
    }
    int r = pem_add_files(out, &policy->ca_files, err);
    if (r == 0 && out->size > EGRESS_MAX_TRUST_BYTES) {
        error_record(err, -E2BIG, "the certificates to trust come to more than %dM",
                     EGRESS_MAX_TRUST_BYTES >> 20);
        return error_fix(err, -E2BIG, "Name fewer in --ca, SSL_CERT_FILE and SSL_CERT_DIR.");
    }
    return r;
}
