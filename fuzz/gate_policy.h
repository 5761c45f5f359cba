/* A policy for the gate's fuzzers, and what must hold under it. Jansson is the second opinion. */
#pragma once
#include <jansson.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "fuzz.h"
#include "gate/guards.h"

/* Only "t" and "u" are offered. "t" has a grant, "u" needs "a" to be 1, and "b" is bound. */
static struct {
    GateSetup setup;
    json_t *bound;
    Buf has_grant;    /* a byte for each machine */
    bool may_be_late; /* a call may have been given up on its way to a machine */
} policed;

static inline void policed_start(bool fresh_calls, uint64_t timeout_ms)
{
    policed.setup = (GateSetup){.timeout_ms = timeout_ms, .fresh_calls = fresh_calls};
    GateRules *rules = &policed.setup.rules;
    *rules = (GateRules){.has_tools = true, .pin = PIN_NONE};
    strlist_add(&rules->bind, "b");
    *ARRAY_PUSH(rules->tools, rules->tool_count) = (ToolRule){xstrdup("t"), .max_requests = 1};
    ToolRule *tool = ARRAY_PUSH(rules->tools, rules->tool_count);
    tool->name = xstrdup("u");
    *ARRAY_PUSH(tool->arguments, tool->argument_count) =
        (ArgumentRule){xstrdup("a"), xstrdup("[1]")};
}

static inline void policed_end(void)
{
    REQUIRE(!memchr(buf_span(&policed.has_grant).data, 1, policed.has_grant.size));
    gate_setup_free(&policed.setup);
    json_decref(policed.bound);
    buf_free(&policed.has_grant);
    memset(&policed, 0, sizeof(policed));
}

static inline char *grant_flag(uint32_t machine)
{
    while (policed.has_grant.size <= machine)
        buf_add_byte(&policed.has_grant, 0);
    return &policed.has_grant.data[machine];
}

static inline void policed_on_ask(ReportType type, Span payload, Buf *answer)
{
    (void)type;
    (void)payload;
    (void)answer;
}

static inline void policed_open(uint32_t machine, const CallGrant *grant)
{
    (void)grant;
    REQUIRE(!MOVE_VALUE(*grant_flag(machine), 1));
}

static inline uint32_t policed_withdraw(uint32_t machine)
{
    REQUIRE(MOVE_VALUE(*grant_flag(machine), 0));
    return 0;
}

static inline void require_allowed_arguments(bool needs_a, json_t *arguments)
{
    const json_t *a = json_object_get(arguments, "a");
    REQUIRE(!needs_a || json_number_value(json_array_get(a, 0) ?: a) == 1);
    REQUIRE(!(needs_a && json_object_get(arguments, "A")) && !json_object_get(arguments, "B"));
    json_t *b = json_object_get(arguments, "b");
    if (!b || json_is_null(b))
        return;
    policed.bound = policed.bound ?: json_incref(b);
    REQUIRE(json_equal(b, policed.bound));
}

/* For a message that goes to a machine, once the relay knows of that. */
static inline void policed_check(uint32_t machine, Span text)
{
    const Message message = message_read(text, false);
    if (!message_is(&message, "tools/call"))
        return;
    bool is_granted = jspan_is_string(message.tool, "t");
    REQUIRE(is_granted || jspan_is_string(message.tool, "u"));
    REQUIRE(*grant_flag(machine) == is_granted || (is_granted && policed.may_be_late));
    /* It cannot read all that is JSON. */
    json_auto_t *call = json_loadb(text.data, text.size, JSON_DECODE_INT_AS_REAL, NULL);
    if (call)
        require_allowed_arguments(!is_granted,
                                  json_object_get(json_object_get(call, "params"), "arguments"));
}
