#include "wire/dialer.h"

#include "base/alloc.h"

const DialerRoute *dialer_setup_find(const DialerSetup *setup, const Endpoint *to)
{
    for (size_t i = 0; i < setup->route_count; i++)
        if (endpoint_equal(&setup->routes[i].to, to))
            return &setup->routes[i];
    return NULL;
}

void dialer_setup_free(DialerSetup *setup)
{
    for (size_t i = 0; i < setup->route_count; i++)
        free(setup->routes[i].proxy_credential);
    free(setup->routes);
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

void put_dialer_setup(Buf *out, const DialerSetup *setup)
{
    put_u32(out, (uint32_t)setup->route_count);
    for (size_t i = 0; i < setup->route_count; i++) {
        const DialerRoute *route = &setup->routes[i];
        put_endpoint(out, &route->to);
        put_u32(out, route->configured);
        put_u32(out, route->proxy.port != 0);
        if (route->proxy.port != 0) {
            put_endpoint(out, &route->proxy);
            put_string(out, route->proxy_credential);
        }
    }
}

int dialer_setup_read(Reader *payload, DialerSetup *setup)
{
    for (uint32_t left = reader_below(payload, DIALER_MAX_ROUTES + 1); left > 0; left--) {
        DialerRoute *route = ARRAY_PUSH(setup->routes, setup->route_count);
        reader_endpoint(payload, &route->to);
        route->configured = reader_below(payload, 2);
        if (reader_below(payload, 2)) {
            reader_endpoint(payload, &route->proxy);
            AUTO_FREE char *credential = reader_string(payload, DIALER_MAX_CREDENTIAL_BYTES);
            route->proxy_credential = credential[0] ? MOVE_PTR(credential) : NULL;
        }
    }
    return reader_finish(payload);
}
