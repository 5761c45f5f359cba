#include "audit/timeline.h"

#include <inttypes.h>
#include <uthash.h>

#include "audit/display.h"
#include "audit/moment.h"
#include "audit/tally.h"
#include "base/alloc.h"
#include "base/jspan.h"
#include "wire/report.h"

#define MARGIN "                     "

enum {
    MAX_OPEN_CALLS = 2 * MCP_MAX_PENDING,
    RECENT_NETS = 1024,
    DATE_BYTES = sizeof("2026-12-25") - 1,
    CLOCK_BYTES = sizeof("12:45:01.000") - 1,
};

/* A call in flight, or the time between calls. */
typedef struct {
    uint64_t call;
    char *name;
    bool admitted;
    Tally tally;
    uint64_t shown[TOUCH_COUNT];
    uint64_t hidden;
    UT_hash_handle hh;
} Stretch;

/* So that a request's end can name its host. One that is forgotten is named by its line. */
typedef struct {
    uint64_t seq;
    bool hidden;
    Buf label;
} RecentNet;

struct Timeline {
    bool full;
    Stretch *calls;
    Stretch between;
    RecentNet nets[RECENT_NETS];
    char date[DATE_BYTES];
    bool has_ended;
};

Timeline *timeline_new(bool full)
{
    Timeline *timeline = NEW(Timeline);
    timeline->full = full;
    return timeline;
}

static Stretch *find_call(Timeline *timeline, Span number)
{
    uint64_t call = entry_number(number);
    Stretch *stretch = NULL;
    HASH_FIND(hh, timeline->calls, &call, sizeof(call), stretch);
    return stretch;
}

static void forget_call(Timeline *timeline, Stretch *stretch)
{
    HASH_DEL(timeline->calls, stretch);
    tally_free(&stretch->tally);
    free(stretch->name);
    free(stretch);
}

void timeline_free(Timeline *timeline)
{
    if (!timeline)
        return;
    while (timeline->calls)
        forget_call(timeline, timeline->calls);
    tally_free(&timeline->between.tally);
    for (size_t i = 0; i < RECENT_NETS; i++)
        buf_free(&timeline->nets[i].label);
    free(timeline);
}

static void add_time(Timeline *timeline, const Entry *entry, Buf *out)
{
    /* What moment_parse() accepted needs no escaping. */
    if (entry->time_ms == 0 ||
        entry->time.size != DATE_BYTES + CLOCK_BYTES + sizeof("\"TZ\"") - 1) {
        display_value(entry->time, out);
        return;
    }
    const char *text = entry->time.data + 1;
    if (memcmp(timeline->date, text, DATE_BYTES) != 0) {
        memcpy(timeline->date, text, DATE_BYTES);
        buf_printf(out, "%.*s, in UTC\n", DATE_BYTES, text);
    }
    buf_add(out, text + DATE_BYTES + 1, CLOCK_BYTES);
}

static void begin_line(Timeline *timeline, const Entry *entry, const char *indent, Buf *out)
{
    add_time(timeline, entry, out);
    buf_printf(out, " %s%-*s", indent, 7 - (int)strlen(indent), entry_kind_name(entry->kind));
    /* Ahead of any text that the server chose, so that it can neither fake nor hide the word. */
    buf_add_text(out, entry->denied ? " DENIED" : "");
}

static void add_plain(Timeline *timeline, const Entry *entry, Buf *out)
{
    begin_line(timeline, entry, "", out);
    display_details(entry, out);
    buf_add_byte(out, '\n');
}

static void add_summary(const Stretch *stretch, const char *lead, Buf *out)
{
    static const uint64_t NONE[TOUCH_COUNT] = {0};
    if (memcmp(stretch->tally.counts, NONE, sizeof(NONE)) == 0)
        return;
    buf_printf(out, MARGIN "%s: ", lead);
    tally_describe(&stretch->tally, out);
    if (stretch->hidden > 0)
        buf_printf(out, " (%" PRIu64 " not shown; see --full)", stretch->hidden);
    buf_add_byte(out, '\n');
}

static void end_between(Timeline *timeline, Buf *out)
{
    if (timeline->between.hidden > 0)
        add_summary(&timeline->between, "outside any call", out);
    tally_free(&timeline->between.tally);
    timeline->between = (Stretch){0};
}

static void end_call(Timeline *timeline, Stretch *stretch, bool is_shown, Buf *out)
{
    if (is_shown || stretch->hidden > 0) {
        AUTO_FREE char *lead = xasprintf("#%" PRIu64 " in all", stretch->call);
        add_summary(stretch, lead, out);
    }
    forget_call(timeline, stretch);
}

static void abandon_call(Timeline *timeline, Stretch *stretch, Buf *out)
{
    if (stretch->admitted)
        buf_printf(out, MARGIN "#%" PRIu64 " %s has no result\n", stretch->call, stretch->name);
    end_call(timeline, stretch, stretch->admitted, out);
}

void timeline_finish(Timeline *timeline, Buf *out)
{
    end_between(timeline, out);
    while (timeline->calls)
        abandon_call(timeline, timeline->calls, out);
}

static void add_call(Timeline *timeline, const Scan *scan, Buf *out)
{
    const Entry *entry = &scan->entry;
    end_between(timeline, out);
    if (scan->admitted)
        add_plain(timeline, entry, out);
    if (entry->denied)
        return;

    Stretch *stale = HASH_COUNT(timeline->calls) < MAX_OPEN_CALLS ? NULL : timeline->calls;
    stale = find_call(timeline, entry->call) ?: stale;
    if (stale)
        abandon_call(timeline, stale, out);
    Buf name = {0};
    display_value(entry->tool.data ? entry->tool : entry->method, &name);
    Stretch *stretch = NEW(Stretch);
    stretch->call = entry_number(entry->call);
    stretch->name = buf_take(&name);
    stretch->admitted = scan->admitted;
    HASH_ADD(hh, timeline->calls, call, sizeof(stretch->call), stretch);
}

/* A hash does not tell whether the result had `isError`. */
static const char *outcome_of(const Entry *result)
{
    if (entry_failed(result))
        return "FAILED";
    return jspan_is_true(result->hashed) ? "answered" : "ok";
}

static void add_result(Timeline *timeline, const Scan *scan, Buf *out)
{
    const Entry *entry = &scan->entry;
    Stretch *stretch = find_call(timeline, entry->call);
    if (scan->admitted) {
        begin_line(timeline, entry, "", out);
        buf_printf(out, " #%" PRIu64 " %s after ", entry_number(entry->call), outcome_of(entry));
        moment_format_length(entry_duration_ms(entry), out);
        buf_printf(out, ", %s:", stretch ? stretch->name : "of an unknown call");
        display_details(entry, out);
        buf_add_byte(out, '\n');
    }
    if (stretch)
        end_call(timeline, stretch, scan->admitted, out);
}

/* Returns how many calls it lists, after adding it to the tally of each. */
static size_t count_action(Timeline *timeline, const Entry *entry, bool *ret_has_room)
{
    Touch touch = touch_of(entry);
    size_t count = 0;
    Span number;
    for (size_t position = 0; jspan_next_item(entry->calls, &position, &number); count++) {
        Stretch *stretch = find_call(timeline, number);
        if (stretch)
            tally_add(&stretch->tally, entry);
        *ret_has_room |= !stretch || stretch->shown[touch] < TIMELINE_MAX_ACTIONS;
    }
    if (count == 0) {
        tally_add(&timeline->between.tally, entry);
        *ret_has_room |= timeline->between.shown[touch] < TIMELINE_MAX_ACTIONS;
    }
    return count;
}

static void note_fate(Stretch *stretch, Touch touch, bool is_shown)
{
    if (stretch)
        ++*(is_shown ? &stretch->shown[touch] : &stretch->hidden);
}

static void remember_net(Timeline *timeline, const Entry *entry, bool hidden)
{
    uint64_t seq = entry_number(entry->seq);
    RecentNet *net = &timeline->nets[seq % RECENT_NETS];
    net->seq = seq;
    net->hidden = hidden;
    buf_truncate(&net->label, 0);
    display_calls(entry->calls, &net->label);
    buf_add_byte(&net->label, ' ');
    display_value(entry->host, &net->label);
    if (!hidden)
        display_value(entry->path, &net->label);
}

static void add_action(Timeline *timeline, const Scan *scan, Buf *out)
{
    const Entry *entry = &scan->entry;
    bool is_shown = timeline->full || entry->denied;
    size_t call_count = count_action(timeline, entry, &is_shown);
    if (!scan->admitted)
        return;
    Touch touch = touch_of(entry);
    Span number;
    for (size_t position = 0; jspan_next_item(entry->calls, &position, &number);)
        note_fate(find_call(timeline, number), touch, is_shown);
    note_fate(call_count == 0 ? &timeline->between : NULL, touch, is_shown);
    if (touch == TOUCH_REQUEST)
        remember_net(timeline, entry, !is_shown);
    if (!is_shown)
        return;

    begin_line(timeline, entry, call_count > 0 ? "  " : "", out);
    display_calls(entry->calls, out);
    /* That filter leaves out the call's own line. */
    if (scan->run.filter->denied && scan->run.tool.data) {
        buf_add_text(out, " (");
        display_value(scan->run.tool, out);
        buf_add_byte(out, ')');
    }
    display_details(entry, out);
    buf_add_byte(out, '\n');
}

static void add_net_end(Timeline *timeline, const Entry *entry, Buf *out)
{
    uint64_t seq = entry_number(entry->net);
    const RecentNet *net = &timeline->nets[seq % RECENT_NETS];
    bool is_known = seq > 0 && net->seq == seq;
    /* A package is always shown, though an install makes many requests. */
    if (is_known && net->hidden && !jspan_member(entry->object, "package").data)
        return;
    begin_line(timeline, entry, "", out);
    if (is_known)
        buf_add_span(out, buf_span(&net->label));
    else
        buf_printf(out, " of line %" PRIu64, seq);
    display_details(entry, out);
    buf_add_byte(out, '\n');
}

void timeline_add(Timeline *timeline, const Scan *scan, Buf *out)
{
    const Entry *entry = &scan->entry;
    if (entry->kind == ENTRY_END) {
        timeline_finish(timeline, out);
        timeline->has_ended = true;
    }
    if (entry->kind == ENTRY_CALL)
        add_call(timeline, scan, out);
    else if (entry->kind == ENTRY_RESULT)
        add_result(timeline, scan, out);
    else if (entry->kind == ENTRY_FILE || entry->kind == ENTRY_NET)
        add_action(timeline, scan, out);
    else if (!scan->admitted)
        return;
    else if (entry->kind == ENTRY_DAMAGED)
        display_damaged(entry->line, out);
    else if (entry->kind == ENTRY_NET_END)
        add_net_end(timeline, entry, out);
    else if (entry->kind != ENTRY_SEAL || timeline->full || timeline->has_ended)
        add_plain(timeline, entry, out);
}
