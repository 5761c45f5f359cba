/* Reading a record: times, filters, the timeline, CSV and the report's HTML. */
#include <sys/mman.h>
#include <time.h>

#include "audit/csv.h"
#include "audit/moment.h"
#include "audit/record.h"
#include "audit/timeline.h"
#include "base/alloc.h"
#include "report/counter.h"
#include "report/html.h"
#include "report/page.h"
#include "report/values.h"
#include "scratch_home.h"

static const char RIGHT_TO_LEFT[] = {'\xe2', '\x80', '\xae', 0};

static Error err;
static Record *record;

static void begin(void)
{
    RecordStart start = {.name = "notes", .command = &(StrList){0}, .isolation = "emulated"};
    assert_int_equal(record_new(&start, &record, &err), 0);
}

static void call(uint64_t number, const char *tool, const char *denial)
{
    CallReport report = {number,        false,         span_of("tools/call"),
                         span_of(tool), span_of("{}"), span_of(denial)};
    assert_int_equal(record_call(record, &report, &err), 0);
}

static void answer(uint64_t number, const char *body)
{
    assert_int_equal(
        record_result(record, &(ResultReport){number, false, span_of(body), 1500}, &err), 0);
}

static void touch(const char *op, const char *path, const char *denial)
{
    FileReport report = {span_of(op), span_of(path), .denial = span_of(denial)};
    assert_int_equal(record_file(record, &report, &err), 0);
}

static uint64_t request(const char *host, const char *secrets)
{
    uint64_t net;
    NetReport report = {span_of("https"), span_of(host), 443,
                        span_of("GET"),   span_of("/x"), .secrets = span_of(secrets)};
    assert_int_equal(record_net(record, &report, &net, &err), 0);
    return net;
}

static void reply(uint64_t net, uint32_t status)
{
    assert_int_equal(record_net_end(record, &(NetEndReport){net, status}, &err), 0);
}

static void select_all(LogSelection *selection, Filter filter)
{
    record_free(MOVE_PTR(record));
    selection->filter = filter;
    assert_int_equal(store_list(&selection->store, &err), 0);
    strlist_add_all(&selection->sessions, selection->store.sessions.items);
}

/* Returns the timeline, and adds the report to `html` unless that is NULL. */
static char *show(Filter filter, bool full, Buf *html)
{
    AUTO_LOG_SELECTION LogSelection selection = {0};
    AUTO_SCAN Scan scan = {0};
    AUTO_STORY Story story = {0};
    select_all(&selection, filter);
    assert_int_equal(scan_open(&scan, &selection, selection.sessions.items[0], &err), 0);
    Timeline *timeline = timeline_new(full);
    Buf out = {0};
    while (scan_step(&scan, &err) > 0) {
        timeline_add(timeline, &scan, &out);
        story_add_entry(&story, &scan);
    }
    timeline_finish(timeline, &out);
    timeline_free(timeline);
    if (html)
        page_write(&(Page){&story, scan.session, scan.server}, html);
    buf_add_text(&out, "");
    return buf_take(&out);
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

TEST(times_agree_with_the_c_library)
{
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        struct tm given = {.tm_year = (int)random_below(&seed, 600) - 100,
                           .tm_mon = (int)random_below(&seed, 12),
                           .tm_mday = 1 + (int)random_below(&seed, 31),
                           .tm_hour = (int)random_below(&seed, 24),
                           .tm_min = (int)random_below(&seed, 60),
                           .tm_sec = (int)random_below(&seed, 60)};
        char text[64];
        strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S.25-01:30", &given);
        struct tm normal = given;
        int64_t expected = (timegm(&normal) + 5400) * 1000 + 250, ms = 0;
        bool exists = normal.tm_mday == given.tm_mday;
        assert_int_equal(moment_parse(span_of(text), &ms), exists);
        assert_int_equal(ms, exists ? expected : 0);
    }
}

TEST(an_option_is_a_date_or_a_length_with_its_unit)
{
    static const char *const BAD[] = {"",
                                      "2026",
                                      "h",
                                      "-2h",
                                      "2026-12-25T",
                                      "2026-12-25T24:00",
                                      "2026-12-25 1:00",
                                      "2026-12-25T10:00:00.",
                                      "2026-12-25x"};
    int64_t ms;
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_false(moment_parse_option(BAD[i], 10000000, &ms));
    assert_true(moment_parse_option("2h", 10000000, &ms) && ms == 2800000);
    assert_true(moment_parse_option("9d", 10000000, &ms) && ms == 0);
    assert_true(moment_parse_option("1970-01-02", 0, &ms) && ms == 86400000);
    assert_true(moment_parse_option("1970-01-01 01:01+01:00", 0, &ms) && ms == 60000);
}

static void write_overlapping_calls(void)
{
    begin();
    touch("read", "/before", NULL);
    call(1, "fetch", NULL);
    uint64_t net = request("a.example", "TOKEN");
    call(2, "save", NULL);
    touch("write", "/both", NULL);
    answer(1, "{}");
    reply(net, 201);
    touch("write", "/second", "it is read-only");
    answer(2, "{\"isError\":true}");
    call(3, "wipe", "it is not offered");
    call(4, "hang", NULL);
}

TEST(each_call_gets_what_was_done_while_it_was_in_flight)
{
    write_overlapping_calls();
    AUTO_FREE char *text = show((Filter){0}, false, NULL);
    assert_contains(text, " file    read /before\n");
    assert_contains(text, "   file  #1,2 write /both\n");
    assert_contains(text, "#1 ok after 1.5 ms, fetch");
    assert_contains(text,
                    "#1 in all: 1 file change, 1 request; hosts: a.example:443; secrets: TOKEN\n");
    assert_contains(text, "net_end #1 a.example/x: status 201");
    assert_contains(text, "#2 FAILED after 1.5 ms, save");
    assert_contains(text, "#2 in all: 1 file change, 1 denial\n");
    assert_contains(text, "DENIED #3 wipe {}: it is not offered\n");
    assert_contains(text, "#4 hang has no result\n");
}

TEST(filters_follow_a_call_to_its_last_line)
{
    write_overlapping_calls();
    AUTO_FREE char *by_tool = show((Filter){.tool = "fetch"}, false, NULL);
    AUTO_FREE char *by_call = show((Filter){.call = 1}, false, NULL);
    assert_string_equal(by_tool, by_call);
    assert_contains(by_tool, "/both");
    assert_contains(by_tool, "status 201");
    assert_int_equal(count_of(by_tool, "\n"), 7);

    AUTO_FREE char *denied = show((Filter){.denied = true}, false, NULL);
    assert_contains(denied, "DENIED #2 (save) write /second: it is read-only\n");
    assert_int_equal(count_of(denied, "\n"), 3);
    AUTO_FREE char *both = show((Filter){.tool = "fetch", .denied = true}, false, NULL);
    assert_string_equal(both, "");
}

TEST(a_flood_is_summarised_and_hides_no_denial_or_write)
{
    uint64_t seed = 2;
    size_t denials = 0;
    begin();
    call(1, "scan", NULL);
    for (int i = 0; i < 3000; i++) {
        bool denied = random_below(&seed, 20) == 0;
        denials += denied;
        touch("read", "/many", denied ? "no" : NULL);
    }
    touch("write", "/the-one", NULL);
    answer(1, "{}");
    AUTO_BUF Buf html = {0};
    AUTO_FREE char *text = show((Filter){0}, false, &html);
    AUTO_FREE char *summary =
        xasprintf("%zu file reads, 1 file change, %zu denials (%zu not shown", 3000 - denials,
                  denials, 3000 - denials - TIMELINE_MAX_ACTIONS);
    assert_contains(text, summary);
    assert_int_equal(count_of(text, "DENIED"), denials);
    assert_int_equal(count_of(text, "/many"), denials + TIMELINE_MAX_ACTIONS);
    assert_contains(text, "/the-one");
    assert_contains(html.data, "/the-one");
    assert_contains(html.data, " more actions");
    AUTO_FREE char *full = show((Filter){0}, true, NULL);
    assert_int_equal(count_of(full, "/many"), 3000);
}

TEST(calls_that_never_end_are_forgotten_and_the_page_says_so)
{
    enum {
        CALLS = 3 * MCP_MAX_PENDING
    };
    AUTO_BUF Buf lines = {0};
    for (int i = 1; i <= CALLS; i++)
        buf_printf(&lines, "{\"v\":1,\"event\":\"call\",\"call\":%d,\"tool\":\"t\"}\n", i);
    buf_printf(&lines, "{\"v\":1,\"event\":\"result\",\"call\":1}\n");
    buf_printf(&lines, "{\"v\":1,\"event\":\"result\",\"call\":%d}\n", CALLS);
    scratch_write(".local/state/fourwalls/records/20260101T000000-000001.jsonl", lines.data);
    AUTO_BUF Buf html = {0};
    AUTO_FREE char *text = show((Filter){0}, false, &html);
    assert_contains(text, "#1 ok after 0 ms, of an unknown call");
    assert_contains(text, "#12288 ok after 0 ms, t");
    assert_contains(html.data, "<li>10,288 calls</li>");
    AUTO_FREE char *filtered = show((Filter){.tool = "t"}, false, NULL);
    assert_int_equal(count_of(filtered, " ok after"), 1);
}

TEST(a_page_stays_within_its_size)
{
    AUTO_BUF Buf body = {0};
    buf_add_byte(&body, '"');
    for (int i = 0; i < 2000; i++)
        buf_add_text(&body, "\\u0001");
    buf_add_byte(&body, '"');
    begin();
    for (uint64_t i = 1; i <= 600; i++) {
        call(i, "noise", NULL);
        answer(i, body.data);
    }
    AUTO_BUF Buf html = {0};
    free(show((Filter){0}, false, &html));
    assert_in_range(html.size, STORY_MAX_BYTES, STORY_MAX_BYTES + 1024 * 1024);
    assert_contains(html.data, "more bytes left out");
    assert_contains(html.data, "as the page is full");
}

TEST(no_cell_begins_a_formula)
{
    static const char *const CASES[][2] = {
        {"=1+1", "\"'=1+1\""},
        {"  @SUM(A1)", "\"'  @SUM(A1)\""},
        {"-2", "\"'-2\""},
        {"＋1", "\"'＋1\""},
        {"\u3000＝1", "\"'\u3000＝1\""},
        {"\t1", "\"'\\x091\""},
        {"\r1", "\"'\\x0d1\""},
        {"a;=1", "\"a;'=1\""},
        {"\x1b[2J", "\"\\x1b[2J\""},
        {"a=\"b\",c\n", "\"a=\"\"b\"\",c\\x0a\""},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_BUF Buf cell = {0};
        csv_add_cell(&cell, span_of(CASES[i][0]));
        assert_string_equal(cell.data, CASES[i][1]);
    }
}

static void make_noise(uint64_t *seed, Buf *out)
{
    static const char *const PIECES[] = {"<",           ">",    "&", "\"",      "'",    ",",
                                         "\r\n",        "=",    "+", " ",       "\x1b", "\xc2\x9b",
                                         RIGHT_TO_LEFT, "\xff", "é", "<script>"};
    for (uint32_t left = 1 + random_below(seed, 8); left > 0; left--)
        buf_add_text(out, PIECES[random_below(seed, COUNT_OF(PIECES))]);
}

TEST(random_names_stay_text_in_every_form)
{
    uint64_t seed = 3;
    begin();
    for (uint64_t i = 1; i <= 200; i++) {
        AUTO_BUF Buf noise = {0};
        make_noise(&seed, &noise);
        call(i, noise.data, NULL);
        touch(noise.data, noise.data, noise.data);
        reply(request(noise.data, noise.data), 200);
        answer(i, "{}");
    }
    AUTO_BUF Buf html = {0};
    AUTO_BUF Buf csv = {0};
    AUTO_FREE char *text = show((Filter){0}, false, &html);
    AUTO_LOG_SELECTION LogSelection selection = {0};
    select_all(&selection, (Filter){0});
    AUTO_CLOSE int fd = memfd_create("csv", MFD_CLOEXEC);
    assert_int_equal(csv_write(&selection, fd, &err), 0);
    lseek(fd, 0, SEEK_SET);
    assert_int_equal(read_all(fd, SIZE_MAX / 2, &csv), 0);

    const char *const outputs[] = {text, html.data, csv.data};
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        assert_false(strpbrk(outputs[i], "\x1b\x9b\xff") || strstr(outputs[i], RIGHT_TO_LEFT));
    assert_null(strstr(html.data, "<script"));
    assert_contains(html.data, "&lt;script&gt;");

    size_t commas = 0, rows = 0;
    bool quoted = false;
    for (const char *at = csv.data; *at; at++) {
        if (*at == '"' && !quoted && at[-1] != '"')
            assert_null(strchr("=+", at[1 + strspn(at + 1, " ")]));
        quoted ^= *at == '"';
        commas += !quoted && *at == ',';
        if (*at == '\n') {
            assert_true(!quoted && at[-1] == '\r');
            assert_int_equal(commas, ++rows * 27);
        }
    }
    assert_true(rows > 1000);
}

TEST(html_spells_out_what_cannot_be_seen)
{
    AUTO_BUF Buf html = {0};
    html_add_text(&html, span_of("é<\u200b\r\nlong"), TEXT_LINES, 68);
    assert_string_equal(html.data, "é&lt;<span class=\"u\">\\u{200b}</span><span class=\"u\">\\x0d"
                                   "</span>\nlon<span class=\"cut\">1 more byte left out</span>");
}

TEST(a_page_counts_the_rows_and_denials_past_its_limits)
{
    begin();
    call(1, "scan", NULL);
    for (int i = 0; i < 500 + 7; i++) {
        AUTO_FREE char *path = xasprintf("/%d", i);
        touch("read", path, "no");
    }
    answer(1, "{}");
    for (uint64_t i = 2; i <= 2000 + 3; i++) {
        call(i, "noise", NULL);
        answer(i, "{}");
    }
    AUTO_BUF Buf html = {0};
    free(show((Filter){0}, false, &html));
    assert_contains(html.data, "407 more actions");
    assert_contains(html.data, ">7 denials");
    assert_contains(html.data, ">3 calls");
}

TEST(long_fields_and_lists_are_cut)
{
    AUTO_FREE char *path = xasprintf("/%02000d", 0);
    begin();
    call(1, "scan", NULL);
    touch("read", path, NULL);
    for (int i = 0; i < 40; i++) {
        AUTO_FREE char *host = xasprintf("host-%d.example.com", i);
        reply(request(host, ""), 200);
    }
    answer(1, "{}");
    AUTO_BUF Buf html = {0};
    AUTO_FREE char *text = show((Filter){0}, false, &html);
    AUTO_FREE char *shown = xasprintf("%.200s... (2001 bytes)", path);
    assert_contains(text, shown);
    assert_contains(text, " and others");
    path[1025] = '\0';
    assert_null(strstr(html.data, path));
    assert_contains(html.data, "more bytes left out");
}

TEST(a_loss_advises_keep_only_if_it_has_folders)
{
    const StrList paths = {(char *[]){"/h/a/db", NULL}, 1};
    begin();
    assert_int_equal(record_loss(record, 1, &paths, &(StrList){0}, &err), 0);
    assert_int_equal(record_loss(record, 2, &paths, &(StrList){(char *[]){"/h/a", NULL}, 1}, &err),
                     0);
    AUTO_FREE char *text = show((Filter){0}, false, NULL);
    assert_int_equal(count_of(text, "/h/a/db"), 2);
    assert_int_equal(count_of(text, "--keep"), 1);
    assert_contains(text, "--keep each of [\"/h/a\"]");
}

TEST(a_report_shows_500_of_a_kind_and_counts_the_rest)
{
    AUTO(counter_free) Counter counter = {0};
    for (int i = 1; i <= 501; i++) {
        AUTO_FREE char *html = xasprintf("%d", i);
        assert_int_equal(counter_add(&counter, span_of(html)) != NULL, i <= 500);
    }
    counter_add(&counter, span_of("1"));
    assert_int_equal(counter.left_out, 1);
    assert_int_equal(counter.total, 502);
}

TEST(a_report_cuts_a_value_at_32_kib_of_html)
{
    for (int more = 0; more < 2; more++) {
        AUTO_BUF Buf html = {0};
        AUTO_FREE char *json = xasprintf("\"%0*d\"", 32 * 1024 - (int)strlen("<pre>\n") + more, 0);
        values_add_body(&html, span_of(json));
        assert_int_equal(strstr(html.data, "1 more byte left out") != NULL, more);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_agree_with_the_c_library),
        cmocka_unit_test(an_option_is_a_date_or_a_length_with_its_unit),
        TEST_IN_HOME(each_call_gets_what_was_done_while_it_was_in_flight),
        TEST_IN_HOME(filters_follow_a_call_to_its_last_line),
        TEST_IN_HOME(a_flood_is_summarised_and_hides_no_denial_or_write),
        TEST_IN_HOME(calls_that_never_end_are_forgotten_and_the_page_says_so),
        TEST_IN_HOME(a_page_counts_the_rows_and_denials_past_its_limits),
        TEST_IN_HOME(long_fields_and_lists_are_cut),
        TEST_IN_HOME(a_page_stays_within_its_size),
        cmocka_unit_test(no_cell_begins_a_formula),
        TEST_IN_HOME(random_names_stay_text_in_every_form),
        cmocka_unit_test(html_spells_out_what_cannot_be_seen),
        cmocka_unit_test(a_loss_advises_keep_only_if_it_has_folders),
        cmocka_unit_test(a_report_shows_500_of_a_kind_and_counts_the_rest),
        cmocka_unit_test(a_report_cuts_a_value_at_32_kib_of_html),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
