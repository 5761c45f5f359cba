/* Grants that the guest sees at other paths than the host's. */
#include "files_guest.h"

TEST(the_rules_go_by_the_host_path)
{
    host_write("p/.env", "secret");
    host_write("p/.vscode/tasks.json", "safe");
    host_write("p/docs/a", "a");
    share_at(SHARE_WRITE, "p", "/work");
    share(SHARE_READ, "p/docs");
    guest_start();
    assert_true(guest_read("0/.env") < 0);
    assert_fails(guest_write("0/.vscode/tasks.json", "x"), EACCES);
    assert_fails(guest_write("0/docs/a", "x"), EROFS);
    assert_ok(guest_write("0/new", "x"));
    assert_host_holds("p/new", "x");
}

TEST(the_record_and_the_fix_name_the_host_path)
{
    host_write("p/a", "a");
    host_write("r/d/a", "a");
    share_at(SHARE_WRITE, "p", "/work");
    share_at(SHARE_READ, "r", "/read");
    guest_start();
    assert_ok(guest_rename("0/a", "0/b"));
    assert_record("rename p/a p/b\n");
    assert_fails(guest_mkdir("1/d/e"), EROFS);
    assert_contains(guest.notices.data, "refused to make /read/d/e.");
    assert_contains(guest.notices.data, "add: --stage r/d\n");
    assert_fails(guest_mkdir("1/e"), EROFS);
    assert_contains(guest.notices.data, "take any ro off its mount");
}

TEST(one_has_a_mount_point_inside_another)
{
    share_at(SHARE_READ, "p", "/work");
    share_at(SHARE_WRITE, "q", "/work/out/q");
    guest_start();
    assert_guest_lists("0/out", "q ");
    assert_false(host_has("p/out"));
}

TEST(granted_files_belong_to_the_user_of_the_image)
{
    host_write("p/a", "a");
    host_write("image/a", "a");
    share_at(SHARE_WRITE, "p", "/work");
    share_at(SHARE_SYSTEM, "image", "/");
    guest.setup.uid = 1000;
    guest.setup.gid = 2000;
    guest_start();
    assert_int_equal(entry_of("0/a").attr.uid, 1000);
    assert_int_equal(entry_of("0/a").attr.gid, 2000);
    assert_int_equal(entry_of("root/a").attr.uid, 0);
    assert_ok(guest_set("0/a", (struct fuse_setattr_in){.valid = FATTR_UID, .uid = 1000}));
    assert_int_equal(REPLY_AS(struct fuse_attr_out).attr.uid, 1000);
    assert_fails(guest_set("0/a", (struct fuse_setattr_in){.valid = FATTR_UID, .uid = 0}), EPERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GUEST_TEST(the_rules_go_by_the_host_path),
        GUEST_TEST(the_record_and_the_fix_name_the_host_path),
        GUEST_TEST(one_has_a_mount_point_inside_another),
        GUEST_TEST(granted_files_belong_to_the_user_of_the_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
