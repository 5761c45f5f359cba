#include "wire/dialer.h"

#include <errno.h>

#include "base/alloc.h"

const DialerRoute *dialer_setup_find(const DialerSetup *setup, const Endpoint *to)
{
    for (size_t i = 0; i < setup->route_count; i++)
        if (endpoint_equal(&setup->routes[i].to, to))
            return &setup->routes[i];
    return NULL;
}

static const char *keep(DialerSetup *setup, char *text)
{
    strlist_take(&setup->texts, text);
    return text[0] ? text : NULL;
}

int dialer_setup_add_route(DialerSetup *setup, const Endpoint *to, const char *proxy, Error *err)
{
    if (dialer_setup_find(setup, to))
        return 0;
    if (setup->route_count == DIALER_MAX_ROUTES)
        return error_set(err, -E2BIG, "more than %d registries are set", DIALER_MAX_ROUTES);
    *ARRAY_PUSH(setup->routes, setup->route_count) =
        (DialerRoute){*to, keep(setup, xstrdup(proxy ?: ""))};
    return 0;
}

void dialer_setup_add_resolves(DialerSetup *setup, const Resolve *resolves, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *ARRAY_PUSH(setup->resolves, setup->resolve_count) = resolves[i];
}

void dialer_setup_free(DialerSetup *setup)
{
    free(setup->routes);
    free(setup->resolves);
    strlist_free(&setup->allow);
    strlist_free(&setup->deny);
    strlist_free(&setup->texts);
    *setup = (DialerSetup){0};
}

void put_endpoint(Buf *out, const Endpoint *endpoint)
{
    AUTO_FREE char *text = endpoint_text(endpoint);
    put_string(out, text);
}

void reader_endpoint(Reader *reader, Endpoint *ret_endpoint)
{
    if (!endpoint_parse(reader_bytes(reader, DIALER_MAX_MESSAGE_BYTES), 0, ret_endpoint))
        reader->failed = true;
}

int dialer_request_read(uint32_t type, Reader *payload, DialerRequest *ret_request)
{
    *ret_request = (DialerRequest){reader_u32(payload), .as_public = type == DIALER_DIAL_PUBLIC};
    reader_endpoint(payload, &ret_request->to);
    return type == DIALER_DIAL || ret_request->as_public ? reader_finish(payload) : -EBADMSG;
}

void put_dialer_setup(Buf *out, const DialerSetup *setup)
{
    put_u32(out, (uint32_t)setup->route_count);
    for (size_t i = 0; i < setup->route_count; i++) {
        put_endpoint(out, &setup->routes[i].to);
        put_string(out, setup->routes[i].proxy);
    }
    put_strlist(out, &setup->allow);
    put_strlist(out, &setup->deny);
    put_u32(out, (uint32_t)setup->resolve_count);
    for (size_t i = 0; i < setup->resolve_count; i++) {
        put_string(out, setup->resolves[i].host);
        put_string(out, setup->resolves[i].address.host);
        put_u32(out, setup->resolves[i].address.port);
    }
    put_string(out, setup->proxies.https);
    put_string(out, setup->proxies.http);
    put_string(out, setup->proxies.all);
    put_string(out, setup->proxies.skip);
}

static const char *read_text(Reader *payload, DialerSetup *setup)
{
    return keep(setup, reader_string(payload, DIALER_MAX_SETUP_BYTES));
}

static void read_host(Reader *payload, char ret_host[HOST_MAX_BYTES + 1])
{
    AUTO_FREE char *host = reader_string(payload, HOST_MAX_BYTES);
    memcpy(ret_host, host, strlen(host) + 1);
}

int dialer_setup_read(Reader *payload, DialerSetup *setup)
{
    for (uint32_t left = reader_below(payload, DIALER_MAX_ROUTES + 1); left > 0; left--) {
        DialerRoute *route = ARRAY_PUSH(setup->routes, setup->route_count);
        reader_endpoint(payload, &route->to);
        route->proxy = read_text(payload, setup);
    }
    reader_strlist(payload, DIALER_MAX_RULES, DIALER_MAX_SETUP_BYTES, &setup->allow);
    reader_strlist(payload, DIALER_MAX_RULES, DIALER_MAX_SETUP_BYTES, &setup->deny);
    setup->resolve_count = reader_below(payload, DIALER_MAX_RULES + 1);
    setup->resolves = xcalloc(setup->resolve_count + 1, sizeof(Resolve));
    for (size_t i = 0; i < setup->resolve_count; i++) {
        Resolve *resolve = &setup->resolves[i];
        read_host(payload, resolve->host);
        read_host(payload, resolve->address.host);
        resolve->address.port = (uint16_t)reader_below(payload, UINT16_MAX + 1);
    }
    setup->proxies.https = read_text(payload, setup);
    setup->proxies.http = read_text(payload, setup);
    setup->proxies.all = read_text(payload, setup);
    setup->proxies.skip = read_text(payload, setup);
    return reader_finish(payload);
}
