/*
 * The dialer's judgement of any endpoint, and of any addresses that a resolver gives for it. The
 * linker takes the stand-ins below for the resolver and the network, so nothing leaves the process.
 */
#include "net/dial.h"

#include <errno.h>
#include <fnmatch.h>
#include <ifaddrs.h>

#include "choices.h"
#include "fuzz.h"
#include "net/race.h"
#include "net/upstream.h"

#define OWN "9.9.9.1"
#define DENIED "9.9.9.2"

enum {
    CONNECTED = 1000 /* in the place of a socket */
};

static struct {
    Endpoint to;
    bool as_public;
    bool has_star;
    Addresses answer; /* of the resolver, which fails if there is none */
    unsigned lookups;
    unsigned connections;
} trial;

static bool is_asked(const char *host)
{
    return fnmatch(host, trial.to.host, 0) == 0 && trial.to.port == 443;
}

static bool is_named(void)
{
    return is_asked("named.test") || is_asked("*.wild.test") || is_asked("10.0.0.1") ||
           is_asked("moved.test") || (is_asked("registry.test") && !trial.as_public);
}

static bool may_be_private(void)
{
    return strcmp(trial.to.host, "moved.test") == 0 ||
           (!trial.as_public && (is_asked("10.0.0.1") || is_asked("registry.test")));
}

static void check_endpoint(void)
{
    REQUIRE((trial.has_star || is_named()) && !is_asked("denied.wild.test"));
}

static void check_address(const Address *address)
{
    const Address plain = address_unwrap(address);
    const Endpoint at = address_endpoint(&plain);
    REQUIRE(strcmp(at.host, DENIED) != 0 && at.port == trial.to.port);
    REQUIRE(may_be_private() || (address_is_public(&plain.any) && strcmp(at.host, OWN) != 0));
}

int lookup(const Endpoint *endpoint, LookupKind kind, Addresses *ret_addresses, Error *err)
{
    check_endpoint();
    REQUIRE(trial.lookups++ == 0 && (kind == LOOKUP_EXACT || is_asked("registry.test")));
    Address literal;
    if (address_parse(endpoint->host, endpoint->port, &literal))
        trial.answer = (Addresses){{literal}, 1};
    *ret_addresses = trial.answer;
    return trial.answer.count > 0 ? 0 : error_set(err, -EHOSTUNREACH, "no such name");
}

int race_connect(const Addresses *addresses, const char *name __attribute__((unused)),
                 Error *err __attribute__((unused)))
{
    REQUIRE(trial.lookups == 1 && addresses->count > 0);
    for (size_t i = 0; i < addresses->count; i++)
        check_address(&addresses->items[i]);
    trial.connections++;
    return CONNECTED;
}

/* A proxy gets a name only if the user gave it, and no known address of it is out of bounds. */
int upstream_connect(const char *proxy __attribute__((unused)), const Endpoint *to,
                     Error *err __attribute__((unused)))
{
    check_endpoint();
    Address address;
    if (address_parse(to->host, to->port, &address)) {
        check_address(&address);
    } else {
        REQUIRE(endpoint_equal(to, &trial.to) && is_named() && !trial.as_public);
        for (size_t i = 0; i < trial.answer.count; i++)
            check_address(&trial.answer.items[i]);
    }
    trial.connections++;
    return CONNECTED;
}

int getifaddrs(struct ifaddrs **ifap)
{
    static Address own;
    static struct ifaddrs second = {.ifa_addr = &own.any};
    static struct ifaddrs first = {.ifa_next = &second};
    REQUIRE(address_parse(OWN, 0, &own));
    *ifap = &first;
    return 0;
}

void freeifaddrs(struct ifaddrs *ifa __attribute__((unused)))
{
}

static void make_setup(bool has_proxy, DialerSetup *setup)
{
    setup->proxies.all = has_proxy ? "proxy.test:3128" : NULL;
    strlist_add_all(&setup->allow, (char *[]){"named.test:443", "*.wild.test:443", "10.0.0.1:443",
                                              "moved.test:443", trial.has_star ? "*" : NULL, NULL});
    strlist_add_all(&setup->deny, (char *[]){"denied.wild.test", DENIED, NULL});
    dialer_setup_add_resolves(setup, &(Resolve){"moved.test", {"10.0.0.2"}}, 1);
    Error err;
    REQUIRE(dialer_setup_add_route(setup, &(Endpoint){"registry.test", 443}, setup->proxies.all,
                                   &err) == 0);
}

/* Some text of the input's, before a known host or none. */
static bool next_endpoint(Reader *input, Endpoint *ret_endpoint)
{
    static const char *const HOSTS[] = {
        "",           "named.test",    "a.wild.test", "denied.wild.test", "moved.test",
        "other.test", "registry.test", "10.0.0.1",    "[::ffff:9.9.9.2]", "localhost",
    };
    AUTO_BUF Buf text = {0};
    buf_add_span(&text, reader_raw(input, next_byte(input) % 64));
    buf_add_text(&text, HOSTS[next_byte(input) % COUNT_OF(HOSTS)]);
    unsigned port = next_byte(input);
    return endpoint_parse(buf_span(&text), port < 0x80 ? 443 : port - 0x7f, ret_endpoint);
}

/* A known address, of which the input may replace the last bytes. */
static Address next_address(Reader *input)
{
    static const char *const KNOWN[] = {
        "9.9.9.3", OWN,       DENIED,          "10.0.0.1",           "127.0.0.1",
        "::1",     "2600::1", ("::ffff:" OWN), ("64:ff9b::" DENIED), "2002:909:901::",
        "fd00::1",
    };
    Address address;
    REQUIRE(address_parse(KNOWN[next_byte(input) % COUNT_OF(KNOWN)], trial.to.port, &address));
    bool is_v4 = address.any.sa_family == AF_INET;
    size_t size = is_v4 ? sizeof(address.v4.sin_addr) : sizeof(address.v6.sin6_addr);
    uint8_t *bytes = is_v4 ? (uint8_t *)&address.v4.sin_addr : address.v6.sin6_addr.s6_addr;
    size_t count = next_byte(input) % (size + 1);
    reader_copy(input, bytes + size - count, count);
    return address;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Reader input = reader_of((Span){(const char *)data, size});
    unsigned choice = next_byte(&input);
    memset(&trial, 0, sizeof(trial));
    trial.as_public = choice & 1;
    trial.has_star = choice & 2;
    if (!next_endpoint(&input, &trial.to))
        return 0;
    while (input.rest.size > 0 && !input.failed && trial.answer.count < LOOKUP_MAX_ADDRESSES)
        trial.answer.items[trial.answer.count++] = next_address(&input);

    AUTO(dialer_setup_free) DialerSetup setup = {0};
    make_setup(choice & 4, &setup);
    DialPlan *plan;
    Error err;
    REQUIRE(dial_plan_new(&setup, &plan, &err) == 0);
    int r = dial(plan, &trial.to, trial.as_public, &err);
    dial_plan_free(plan);
    REQUIRE(trial.connections == (r == CONNECTED));
    REQUIRE(r == CONNECTED || r == -EACCES || r == -EPERM || r == -EHOSTUNREACH);
    /* Refusing all would not do. */
    REQUIRE(r == CONNECTED || !is_asked("moved.test"));
    return 0;
}
