/* The bytes before the first line end decide a session. The rest is one more line of its record. */
#include "fuzz.h"
#include "learn_check.h"

static char home[] = "/tmp/fourwalls-fuzz-XXXXXX";

static void remove_home(void)
{
    tree_remove(AT_FDCWD, home);
}

static void make_home(void)
{
    REQUIRE(mkdtemp(home) && chdir(home) == 0 && setenv("HOME", home, 1) == 0);
    REQUIRE(atexit(remove_home) == 0);
    check_make_folders();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_home;
    /* libFuzzer writes what it finds to paths that start from its own folder. */
    AUTO_CLOSE int before = open(".", O_PATH | O_CLOEXEC);
    if (!MOVE_VALUE(has_home, true))
        make_home();
    REQUIRE(chdir(home) == 0);
    const uint8_t *end = size > 0 ? memchr(data, '\n', size) : NULL;
    Dice dice = {data, end ? (size_t)(end - data) : size};
    AUTO_FREE char *extra =
        end ? xstrndup((const char *)end + 1, size - dice.size - 1) : xstrdup("");
    check_session(&dice, extra);
    REQUIRE(fchdir(before) == 0);
    return 0;
}
