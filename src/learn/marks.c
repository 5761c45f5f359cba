#include "learn/marks.h"

#include "base/address.h"
#include "base/text.h"
#include "files/rules.h"

static const MarkText TEXTS[MARK_COUNT] = {
    [MARK_DENIED] = {"denied", "denied", "the session was refused this. Uncomment to allow it"},
    [MARK_FORBIDDEN] = {"denied", "on-purpose",
                        "the policy refuses this on purpose, and still does"},
    [MARK_OUTSIDE] = {"outside", "outside-call", "it happened outside any tool call"},
    [MARK_PRIVATE] = {"danger", "private-address", "this machine, or a private network"},
    [MARK_METADATA] = {"danger", "metadata", "a cloud's metadata service hands out credentials"},
    [MARK_RAW] = {"danger", "raw-tcp", "raw TCP, in which no rule sees what is sent"},
    [MARK_CREDENTIAL] = {"danger", "credential-file", "a place where credentials are kept"},
    [MARK_OBEYED] = {"danger", "obeyed-file", "programs on the host run or obey this path"},
    [MARK_DROP_SITE] = {"danger", "drop-site", "a paste or tunnel site, where anyone can collect"},
    [MARK_HOST_FROM_ARGUMENT] = {"danger", "host-from-argument",
                                 "an argument named this host, so the model chose it"},
    [MARK_DELETE] = {"danger", "delete", "it deletes"},
    [MARK_UNNAMED_WRITE] = {"danger", "unnamed-host",
                            "it sends data to a host that no rule, secret or argument named"},
    [MARK_REPLY_ID] = {"check", "id-from-reply", "* stands for an id from an earlier reply"},
    [MARK_OVERLAP] = {"check", "calls-overlap", "several calls ran, and it may be another's"},
    [MARK_AMBIGUOUS] = {"check", "ambiguous", "equal values leave open which argument is meant"},
    [MARK_UNREADABLE] = {"check", "redacted", "part of the call or request is redacted or hashed"},
    [MARK_WHOLE_HOST] = {"check", "whole-host", "no rule with a path can allow what was sent"},
    [MARK_TOO_MANY] = {"check", "too-many", "there were too many paths to list"},
    [MARK_AS_BEFORE] = {"check", "as-before", "the session's own rule, which cannot be narrowed"},
    [MARK_UNUSED] = {"note", "unused", "the session did not use it"},
    [MARK_MUST_EXIST] = {"note", "must-exist", "not opened, but the server may need it to exist"},
    [MARK_SHIELDS] = {"note", "shields", "kept whole, since it protects paths that are granted"},
    [MARK_GONE] = {"note", "gone", "it is no longer there"},
    [MARK_COPIED] = {"note", "copied",
                     "not on record, so copied from the policy file as it is now"},
    [MARK_MOUNTED] = {"todo", "mounted", "it was mounted elsewhere. Use the docker run line again"},
    [MARK_NO_VALUE] = {"todo", "no-value", "the record holds no values. Fill it in and uncomment"},
    [MARK_NO_COMMAND] = {"todo", "no-command",
                         "the record holds only the program. Add its arguments and uncomment"},
    [MARK_NO_HOST] = {"todo", "no-host",
                      "the server tried this host. Uncomment if it should get the key"},
};

static const char *const DROP_SITES[] = {
    "0x0.st",         "beeceptor.com",
    "bore.pub",       "burpcollaborator.net",
    "catbox.moe",     "devtunnels.ms",
    "dpaste.com",     "dpaste.org",
    "file.io",        "gist.github.com",
    "gofile.io",      "hastebin.com",
    "interact.sh",    "ix.io",
    "lhr.life",       "loca.lt",
    "localhost.run",  "localtunnel.me",
    "ngrok-free.app", "ngrok-free.dev",
    "ngrok.app",      "ngrok.dev",
    "ngrok.io",       "oast.fun",
    "oast.live",      "oast.me",
    "oast.online",    "oast.pro",
    "oast.site",      "oastify.com",
    "paste.ee",       "paste.rs",
    "pastebin.com",   "pinggy.link",
    "pipedream.net",  "rentry.co",
    "requestbin.com", "requestcatcher.com",
    "serveo.net",     "termbin.com",
    "transfer.sh",    "trycloudflare.com",
    "webhook.site",   NULL,
};

static const char *const METADATA_HOSTS[] = {
    "169.254.169.254", "169.254.170.2", "100.100.100.200",          "168.63.129.16",
    "fd00:ec2::254",   "metadata.goog", "metadata.google.internal", NULL,
};

static const char *const PRIVATE_DOMAINS[] = {"localhost", "local",     "internal",
                                              "lan",       "home.arpa", NULL};

const MarkText *mark_text(Mark mark)
{
    return &TEXTS[mark];
}

static bool is_within(const char *host, const char *const *domains)
{
    for (; *domains; domains++) {
        if (!text_ends_with(host, *domains))
            continue;
        size_t before = strlen(host) - strlen(*domains);
        if (before == 0 || host[before - 1] == '.')
            return true;
    }
    return false;
}

Marks marks_of_host(const char *host)
{
    Address address;
    Endpoint plain;
    bool is_private = is_within(host, PRIVATE_DOMAINS);
    if (address_parse(host, 0, &address)) {
        address = address_unwrap(&address);
        plain = address_endpoint(&address);
        host = plain.host;
        is_private = !address_is_public(&address.any);
    }
    if (is_within(host, METADATA_HOSTS))
        return MARK_BIT(MARK_METADATA);
    if (is_private)
        return MARK_BIT(MARK_PRIVATE);
    return is_within(host, DROP_SITES) ? MARK_BIT(MARK_DROP_SITE) : 0;
}

Marks marks_of_path(const char *path)
{
    AUTO_FREE char *folded = rules_fold(path);
    Bars bars = rules_judge(folded, rules_depth(folded));
    if (bars & BAR_SECRET)
        return MARK_BIT(MARK_CREDENTIAL);
    return bars & BAR_OBEYED ? MARK_BIT(MARK_OBEYED) : 0;
}
