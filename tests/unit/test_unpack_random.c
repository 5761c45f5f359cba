/* The unpacker without its jail, so that its own checks are all that stands in the way. */
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "unpack/budget.h"
#include "unpack/digest.h"
#include "unpack/unpacker.h"
#include "unpack_rig.h"

enum {
    ROUNDS = 600,
    MAX_ENTRIES = 8,
};

typedef struct {
    Entry entries[MAX_ENTRIES + 1];
    StrList texts;
} Plan;

static void plan_free(Plan *plan)
{
    strlist_free(&plan->texts);
}

/* Few names, so that entries meet. The first `choices` of them are used. */
static const char *random_path(uint64_t *seed, Plan *plan, unsigned choices, const char *last)
{
    static const char *const NAMES[] = {"a", "b", "out", ".", "..", ".."};
    Buf path = {0};
    for (unsigned left = random_below(seed, last ? 2 : 3); left > 0; left--)
        buf_printf(&path, "%s/", NAMES[random_below(seed, choices)]);
    buf_add_text(&path, last ?: NAMES[random_below(seed, choices)]);
    strlist_take(&plan->texts, buf_take(&path));
    return plan->texts.items[plan->texts.count - 1];
}

/* `types` are tar's flags, and "w" for a whiteout. */
static Plan random_plan(uint64_t *seed, const char *types, const char *content)
{
    static const char *const MARKS[] = {".wh.a", ".wh.b", ".wh..wh..opq"};
    Plan plan = {0};
    for (unsigned i = 0, count = 1 + random_below(seed, MAX_ENTRIES); i < count; i++) {
        char type = types[random_below(seed, strlen(types))];
        const char *mark = type == 'w' ? MARKS[random_below(seed, COUNT_OF(MARKS))] : NULL;
        Entry *entry = &plan.entries[i];
        *entry = (Entry){mark ? '0' : type, random_path(seed, &plan, 3, mark), ""};
        if (type == '0')
            entry->text = content;
        if (type == '1')
            entry->text = i > 0 ? plan.entries[random_below(seed, i)].name : "a";
        if (type == '2')
            entry->text = random_path(seed, &plan, 6, NULL);
    }
    return plan;
}

/* `upper` is optional. */
static int unpack_here(UnpackMode mode, const Entry *lower, const Entry *upper)
{
    empty_folder();
    AUTO_CLOSE int fd = mode == UNPACK_CHECK ? -1 : open("in", O_PATH | O_CLOEXEC);
    AUTO(unpacker_free) Unpacker *unpacker = NULL;
    Error err;
    int r = unpacker_new(mode, fd, NULL, &unpacker, &err);
    for (const Entry *entries = lower; r == 0 && entries; entries = MOVE_PTR(upper)) {
        AUTO_BUF Buf archive = tar_of(entries);
        r = unpacker_add(unpacker, &(UnpackItem){0}, buf_span(&archive), &err);
    }
    r = r ?: unpacker_finish(unpacker, &err);
    /* Any other failure means that the tree and the disk have parted. */
    if (r < 0 && r != -EPERM)
        fail_msg("%s", err.text);
    assert_nothing_outside();
    return r;
}

/* The kernel is the judge. Returns the number of links. */
static unsigned assert_links_stay_inside(const Entry *entries)
{
    unsigned links = 0;
    AUTO_CLOSE int root_fd = open("in", O_PATH | O_CLOEXEC);
    for (; entries->name; entries++) {
        struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_BENEATH};
        AUTO_CLOSE int fd = (int)syscall(SYS_openat2, root_fd, entries->name, &how, sizeof(how));
        assert_false(fd < 0 && errno == EXDEV);
        links += entries->type == '2';
    }
    return links;
}

TEST(no_archive_leaves_its_folder_and_a_check_decides_alike)
{
    unsigned links = 0;
    unsigned refusals = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round;
        AUTO(plan_free) Plan plan = random_plan(&seed, "012225", "1");
        int checked = unpack_here(UNPACK_CHECK, plan.entries, NULL);
        assert_int_equal(unpack_here(UNPACK_FILES, plan.entries, NULL), checked);
        unsigned count = assert_links_stay_inside(plan.entries);
        links += checked == 0 ? count : 0;
        refusals += checked < 0;

        AUTO(plan_free) Plan upper = random_plan(&seed, "01225w", "2");
        (void)unpack_here(UNPACK_LAYER, plan.entries, upper.entries);
        assert_links_stay_inside(plan.entries);
        assert_links_stay_inside(upper.entries);
    }
    assert_true(links > ROUNDS / 10 && refusals > ROUNDS / 10);
}

static void put_whiteouts_first(const Entry *entries, Entry *ret_entries)
{
    for (int wanted = 1; wanted >= 0; wanted--)
        for (const Entry *entry = entries; entry->name; entry++)
            if ((strstr(entry->name, ".wh.") != NULL) == wanted)
                *ret_entries++ = *entry;
}

TEST(a_whiteout_means_the_same_wherever_it_stands)
{
    unsigned compared = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round;
        AUTO(plan_free) Plan lower = random_plan(&seed, "00555", "1");
        AUTO(plan_free) Plan upper = random_plan(&seed, "00255www", "2");
        Entry sorted[MAX_ENTRIES + 1] = {0};
        put_whiteouts_first(upper.entries, sorted);
        if (unpack_here(UNPACK_LAYER, lower.entries, upper.entries) < 0)
            continue;
        AUTO_BUF Buf scattered = {0};
        AUTO_BUF Buf first = {0};
        describe_tree("in", 0, &scattered);
        assert_int_equal(unpack_here(UNPACK_LAYER, lower.entries, sorted), 0);
        describe_tree("in", 0, &first);
        assert_string_equal(buf_span(&scattered).data, buf_span(&first).data);
        compared++;
    }
    assert_true(compared > ROUNDS / 4);
}

TEST(the_totals_hold_whatever_the_ratio)
{
    Error err;
    UnpackBudget budget = {.current.read_bytes = UNPACK_MAX_BYTES};
    assert_int_equal(unpack_budget_add_bytes(&budget, UINT64_MAX, &err), -EFBIG);
    for (int i = 0; i < UNPACK_MAX_ENTRIES; i++)
        if (unpack_budget_add_entry(&budget, &err) < 0)
            fail_msg("%s", err.text);
    assert_int_equal(unpack_budget_add_entry(&budget, &err), -EFBIG);
    assert_int_equal(unpack_budget_reach(&budget, UNPACK_MAX_BYTES, &err), 0);
    assert_int_equal(unpack_budget_add_bytes(&budget, 1, &err), -EFBIG);
    assert_contains(err.text, "64G");
}

TEST(only_the_strongest_kind_of_digest_counts)
{
    static const struct {
        const char *digest;
        int result;
    } CASES[] = {
        {"sha1-qZk+NkcGgWq6PiVxeFDCbJzQ2J0=", 0},
        {"sha1-AAAA sha512-AAAA "
         "sha512-3a81oZNherrMQXNJriBBMRLm+k6JqX6iCp7u5ktV05ohkpkqJ0/BqDa6PCOj/"
         "uu9RU1EI2Q86A4qmslPpUyknw==?option",
         0},
        {"md5-AAAA sha384-ywB1P0WjXou1oD1pmsZQBycsMqsO3tFjGotgWkP/W+2AhgcroefMI1i67KE0yCWn", 0},
        {"sha1-qZk+NkcGgWq6PiVxeFDCbJzQ2J0= sha512-AAAA", -EKEYREJECTED},
        {"sha256:", -EKEYREJECTED},
        {"md5-AAAA", -EINVAL},
        {"sha512", -EINVAL},
    };
    Error err;
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_int_equal(unpack_digest_check(CASES[i].digest, span_of("abc"), &err),
                         CASES[i].result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_archive_leaves_its_folder_and_a_check_decides_alike),
        cmocka_unit_test(a_whiteout_means_the_same_wherever_it_stands),
        cmocka_unit_test(the_totals_hold_whatever_the_ratio),
        cmocka_unit_test(only_the_strongest_kind_of_digest_counts),
    };
    return cmocka_run_group_tests(tests, scratch_make, scratch_remove);
}
