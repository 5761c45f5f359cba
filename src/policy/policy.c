#include "policy/policy.h"

#include <inttypes.h>

#include "base/jspan.h"
#include "base/path.h"

enum {
    MAX_NAME_BYTES = 100
};

void policy_free(Policy *policy)
{
    for (size_t i = 0; i < policy->grant_count; i++) {
        free(policy->grants[i].path);
        free(policy->grants[i].alias);
    }
    free(policy->grants);
    free(policy->file);
    free(policy->name);
    free(policy->cwd);
    free(policy->kernel);
    strlist_free(&policy->command);
    strlist_free(&policy->keep);
    strlist_free(&policy->env);
    *policy = (Policy){0};
}

bool policy_name_is_valid(const char *name)
{
    static const char ALLOWED[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789._-+@";
    size_t size = strspn(name, ALLOWED);
    return size > 0 && size <= MAX_NAME_BYTES && name[size] == '\0' && name[0] != '.' &&
           name[0] != '-';
}

const Grant *policy_grant_for(const Policy *policy, const char *path)
{
    const Grant *best = NULL;
    for (size_t i = 0; i < policy->grant_count; i++) {
        const Grant *grant = &policy->grants[i];
        if (path_beneath(grant->path, path) && (!best || strlen(grant->path) > strlen(best->path)))
            best = grant;
    }
    return best;
}

const char *isolation_name(Isolation isolation)
{
    static const char *const NAMES[] = {
        [ISOLATION_AUTO] = "auto",
        [ISOLATION_KVM] = "kvm",
        [ISOLATION_EMULATED] = "emulated",
    };
    return NAMES[isolation];
}

static void describe_item(Buf *out, Span item)
{
    if (out->data[out->size - 1] != '[')
        buf_add_byte(out, ',');
    jspan_quote(out, item);
}

static void describe_grants(const Policy *policy, GrantKind kind, Buf *out)
{
    for (size_t i = 0; i < policy->grant_count; i++)
        if (policy->grants[i].kind == kind)
            describe_item(out, span_of(policy->grants[i].path));
}

static void describe_path(Buf *out, const char *key, const char *path)
{
    if (!path)
        return;
    buf_printf(out, ",\"%s\":", key);
    jspan_quote(out, span_of(path));
}

void policy_describe(const Policy *policy, Buf *out)
{
    buf_add_text(out, "{\"read\":[");
    describe_grants(policy, GRANT_READ, out);
    buf_add_text(out, "],\"write\":[");
    describe_grants(policy, GRANT_WRITE, out);
    buf_add_text(out, "],\"keep\":[");
    STRLIST_FOREACH (folder, &policy->keep)
        describe_item(out, span_of(folder));
    buf_add_text(out, "],\"env\":[");
    STRLIST_FOREACH (variable, &policy->env)
        describe_item(out, (Span){variable, strcspn(variable, "=")});
    buf_add_byte(out, ']');
    describe_path(out, "file", policy->file);
    describe_path(out, "cwd", policy->cwd);
    describe_path(out, "kernel", policy->kernel);
    buf_printf(out, ",\"fresh\":\"%s\",\"cold\":%s", policy->fresh_calls ? "call" : "session",
               policy->cold ? "true" : "false");
    buf_printf(out,
               ",\"ignore_scripts\":%s,\"isolation\":\"%s\",\"memory_bytes\":%" PRIu64
               ",\"disk_bytes\":%" PRIu64 ",\"cpus\":%u,\"timeout_ms\":%" PRIu64 "}",
               policy->ignore_scripts ? "true" : "false", isolation_name(policy->isolation),
               policy->memory_bytes, policy->disk_bytes, policy->cpus, policy->timeout_ms);
}
