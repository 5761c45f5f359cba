#include "base/cleanup.h"
#include "base/path.h"
#include "unit.h"

TEST(absolute_paths_are_normal)
{
    static const char *const CASES[][3] = {
        {"/a/b", "c", "/a/b/c"},
        {"/a/b", "../c/./d//", "/a/c/d"},
        {"/a", "/x/../../y", "/y"},
        {"/", "..", "/"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_FREE char *path = path_absolute(CASES[i][0], CASES[i][1]);
        assert_string_equal(path, CASES[i][2]);
    }
}

TEST(a_longer_name_is_not_beneath_a_folder)
{
    assert_null(path_beneath("/home/a", "/home/ab"));
    assert_string_equal(path_beneath("/home/a", "/home/a/b"), "b");
    assert_string_equal(path_beneath("/home/a", "/home/a"), "");
    assert_string_equal(path_beneath("/", "/home"), "home");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absolute_paths_are_normal),
        cmocka_unit_test(a_longer_name_is_not_beneath_a_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
