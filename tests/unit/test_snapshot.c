/* Saved machines as files in the cache. */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "base/alloc.h"
#include "machine/snapshot.h"
#include "scratch_home.h"

#define KEY "cache/key"
#define KEY_FILE KEY ".snap"

enum {
    PAGE_BYTES = 4096,
    /* Not a whole number of the steps in which it is copied. */
    MEMORY_BYTES = 700 * PAGE_BYTES,
    HEADER_BYTES = 16 + 8 + 8 * PART_COUNT,
};

static int memory_new(void)
{
    int fd = memfd_create("memory", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, MEMORY_BYTES), 0);
    return fd;
}

static void put_at(int fd, Span bytes, off_t offset)
{
    assert_int_equal(pwrite(fd, bytes.data, bytes.size, offset), bytes.size);
}

static void assert_same_memory(int fd, int other_fd)
{
    AUTO_FREE char *bytes = xcalloc(2, MEMORY_BYTES);
    assert_int_equal(pread(fd, bytes, MEMORY_BYTES, 0), MEMORY_BYTES);
    assert_int_equal(pread(other_fd, bytes + MEMORY_BYTES, MEMORY_BYTES, 0), MEMORY_BYTES);
    assert_true(memcmp(bytes, bytes + MEMORY_BYTES, MEMORY_BYTES) == 0);
}

static int try_to_save(int memory_fd, const Buf parts[PART_COUNT], Error *err)
{
    AUTO_FREE char *path = path_join(scratch_home, KEY);
    return snapshot_write(path, memory_fd, MEMORY_BYTES, parts, err);
}

static void save(int memory_fd, const Buf parts[PART_COUNT])
{
    Error err;
    assert_int_equal(try_to_save(memory_fd, parts, &err), 0);
}

static void save_with_devices(const char *devices)
{
    AUTO_CLOSE int memory_fd = memory_new();
    Buf parts[PART_COUNT] = {0};
    buf_add_text(&parts[PART_DEVICES], devices);
    save(memory_fd, parts);
    buf_free(&parts[PART_DEVICES]);
}

static Snapshot *restore(void)
{
    Snapshot *snapshot = snapshot_open(KEY, MEMORY_BYTES);
    assert_non_null(snapshot);
    return snapshot;
}

static struct stat stat_of(const char *path)
{
    struct stat st;
    assert_int_equal(stat(path, &st), 0);
    return st;
}

static void assert_missed_and_removed(void)
{
    assert_null(snapshot_open(KEY, MEMORY_BYTES));
    assert_int_equal(access(KEY_FILE, F_OK), -1);
}

TEST(what_was_saved_comes_back)
{
    uint64_t seed = 1;
    for (int round = 0; round < 12; round++) {
        AUTO_CLOSE int memory_fd = memory_new();
        for (uint32_t count = random_below(&seed, 600); count > 0; count--)
            put_at(memory_fd, span_of("filled"), random_below(&seed, MEMORY_BYTES - 6));
        if (round % 2) {
            put_at(memory_fd, span_of("a"), 0);
            put_at(memory_fd, span_of("z"), MEMORY_BYTES - 1);
        }
        Buf parts[PART_COUNT] = {0};
        for (SnapshotPart part = 0; part < PART_COUNT; part++)
            for (uint32_t size = random_below(&seed, 3) * 3001; size > 0; size--)
                buf_add_byte(&parts[part], (int)random_below(&seed, 256));
        save(memory_fd, parts);

        Snapshot *snapshot = restore();
        AUTO_CLOSE int copy_fd = memory_new();
        assert_int_equal(snapshot_copy_memory(snapshot, copy_fd), 0);
        assert_int_equal(lseek(copy_fd, 0, SEEK_END), MEMORY_BYTES);
        assert_same_memory(memory_fd, copy_fd);
        assert_same_memory(memory_fd, snapshot->fd);
        for (SnapshotPart part = 0; part < PART_COUNT; part++) {
            assert_true(span_equal(buf_span(&parts[part]), buf_span(&snapshot->parts[part])));
            buf_free(&parts[part]);
        }
        snapshot_free(snapshot);
    }
}

TEST(pages_of_zeroes_take_no_room)
{
    AUTO_CLOSE int memory_fd = memory_new();
    AUTO_FREE char *zeroes = xcalloc(1, MEMORY_BYTES);
    put_at(memory_fd, (Span){zeroes, MEMORY_BYTES}, 0);
    put_at(memory_fd, span_of("one page"), MEMORY_BYTES / 2);
    save(memory_fd, (Buf[PART_COUNT]){0});
    assert_true(stat_of(KEY_FILE).st_blocks * 512 < MEMORY_BYTES / 8);
}

TEST(it_is_private_and_its_descriptor_cannot_write)
{
    save_with_devices("state");
    assert_int_equal(stat_of(KEY_FILE).st_mode & 0777, 0600);
    Snapshot *snapshot = restore();
    assert_int_equal(pwrite(snapshot->fd, "x", 1, 0), -1);
    assert_int_equal(ftruncate(snapshot->fd, 0), -1);
    int both = PROT_READ | PROT_WRITE;
    assert_ptr_equal(mmap(NULL, PAGE_BYTES, both, MAP_SHARED, snapshot->fd, 0), MAP_FAILED);
    assert_int_equal(munmap(mmap(NULL, PAGE_BYTES, both, MAP_PRIVATE, snapshot->fd, 0), 1), 0);
    snapshot_free(snapshot);
}

TEST(a_write_to_its_memory_is_damage)
{
    save_with_devices("state");
    AUTO_CLOSE int fd = open(KEY_FILE, O_WRONLY | O_CLOEXEC);
    put_at(fd, span_of("x"), 100);
    assert_missed_and_removed();
}

/* Makes a snapshot with one byte replaced or its size changed, and the time of a sound one. */
static void save_damaged(off_t changed_at, off_t size)
{
    save_with_devices("state");
    struct stat sound = stat_of(KEY_FILE);
    AUTO_CLOSE int fd = open(KEY_FILE, O_WRONLY | O_CLOEXEC);
    if (changed_at >= 0)
        put_at(fd, span_of("\xff"), changed_at);
    assert_int_equal(ftruncate(fd, size), 0);
    assert_int_equal(futimens(fd, (struct timespec[]){sound.st_atim, sound.st_mtim}), 0);
}

TEST(another_size_or_header_is_damage_whatever_the_time)
{
    const off_t whole = MEMORY_BYTES + HEADER_BYTES + 5;
    save_damaged(-1, whole);
    snapshot_free(restore());

    const off_t sizes[] = {0, MEMORY_BYTES, MEMORY_BYTES + 20, whole - 1, whole + 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        save_damaged(-1, sizes[i]);
        assert_missed_and_removed();
    }
    for (off_t at = 0; at < HEADER_BYTES; at++) {
        save_damaged(MEMORY_BYTES + at, whole);
        assert_missed_and_removed();
    }
}

TEST(one_of_another_memory_size_is_not_used)
{
    save_with_devices("state");
    assert_null(snapshot_open(KEY, MEMORY_BYTES - PAGE_BYTES));
}

TEST(whatever_has_its_name_gives_way)
{
    scratch_write(KEY_FILE "/inside", "a folder");
    assert_missed_and_removed();
    assert_int_equal(mkfifo(KEY_FILE, 0600), 0);
    assert_missed_and_removed();

    save_with_devices("behind a link");
    assert_int_equal(rename(KEY_FILE, "elsewhere"), 0);
    assert_int_equal(symlink("../elsewhere", KEY_FILE), 0);
    assert_null(snapshot_open(KEY, MEMORY_BYTES));
    save_with_devices("new");
    Snapshot *snapshot = restore();
    assert_string_equal(snapshot->parts[PART_DEVICES].data, "new");
    snapshot_free(snapshot);
}

TEST(a_failed_save_leaves_the_earlier_one)
{
    save_with_devices("earlier");
    Error err;
    assert_true(try_to_save(-1, (Buf[PART_COUNT]){0}, &err) < 0);
    assert_contains(err.text, scratch_home);
    Snapshot *snapshot = restore();
    assert_string_equal(snapshot->parts[PART_DEVICES].data, "earlier");
    snapshot_free(snapshot);
}

TEST(dropping_spares_a_newer_one)
{
    save_with_devices("older");
    Snapshot *older = restore();
    save_with_devices("newer");
    snapshot_drop(older, KEY);
    snapshot_free(older);

    Snapshot *newer = restore();
    assert_string_equal(newer->parts[PART_DEVICES].data, "newer");
    snapshot_drop(newer, KEY);
    snapshot_free(newer);
    assert_int_equal(access(KEY_FILE, F_OK), -1);
}

TEST(each_use_is_noted_for_the_cache)
{
    save_with_devices("state");
    /* Ahead, so that the file system would not set it for a mere read. */
    const struct timespec times[] = {{.tv_sec = time(NULL) + 5000}, {.tv_nsec = UTIME_OMIT}};
    assert_int_equal(utimensat(AT_FDCWD, KEY_FILE, times, 0), 0);
    snapshot_free(restore());
    assert_true(stat_of(KEY_FILE).st_atime < times[0].tv_sec);
    snapshot_free(restore());
}

TEST(one_maker_holds_the_lock_at_a_time)
{
    AUTO_CLOSE int fd = snapshot_lock("key");
    AUTO_CLOSE int other_fd = snapshot_lock("other");
    assert_true(fd >= 0 && other_fd >= 0);
    assert_int_equal(snapshot_lock("key"), -EWOULDBLOCK);
    close_fd(&fd);
    fd = snapshot_lock("key");
    assert_true(fd >= 0);
}

TEST(a_refusal_lapses_also_if_the_clock_went_back)
{
    assert_false(snapshot_is_declined("key"));
    for (int days = -1; days <= 1; days += 2) {
        snapshot_decline("key");
        assert_true(snapshot_is_declined("key"));
        const struct timespec then = {.tv_sec = time(NULL) + (time_t)days * 86400};
        assert_int_equal(utimensat(AT_FDCWD, "key.declined", (struct timespec[]){then, then}, 0),
                         0);
        assert_false(snapshot_is_declined("key"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_HOME(what_was_saved_comes_back),
        TEST_IN_HOME(pages_of_zeroes_take_no_room),
        TEST_IN_HOME(it_is_private_and_its_descriptor_cannot_write),
        TEST_IN_HOME(a_write_to_its_memory_is_damage),
        TEST_IN_HOME(another_size_or_header_is_damage_whatever_the_time),
        TEST_IN_HOME(one_of_another_memory_size_is_not_used),
        TEST_IN_HOME(whatever_has_its_name_gives_way),
        TEST_IN_HOME(a_failed_save_leaves_the_earlier_one),
        TEST_IN_HOME(dropping_spares_a_newer_one),
        TEST_IN_HOME(each_use_is_noted_for_the_cache),
        TEST_IN_HOME(one_maker_holds_the_lock_at_a_time),
        TEST_IN_HOME(a_refusal_lapses_also_if_the_clock_went_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
