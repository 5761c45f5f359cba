/* A small checkout and a guest of it, for the file broker's fuzzers. */
#pragma once
#include <fcntl.h>
#include <linux/fuse.h>

#include "base/file.h"
#include "base/path.h"
#include "files/broker.h"
#include "fuzz.h"

#define SECRET "never-to-be-served"

static char *folder;

static void on_file(const FileReport *report)
{
    REQUIRE(report->path.size <= REPORT_MAX_TEXT_BYTES && report->to.size <= REPORT_MAX_TEXT_BYTES);
}

static void on_notice(const Error *message)
{
    REQUIRE(message->text[0] && message->fix[0]);
}

static void remove_folder(void)
{
    tree_remove(AT_FDCWD, folder);
}

static void make_folder(void)
{
    AUTO_FREE char *pattern = path_join(getenv("TMPDIR") ?: "/tmp", "fourwalls-fuzz-XXXXXX");
    folder = realpath(mkdtemp(pattern), NULL);
    REQUIRE(folder && atexit(remove_folder) == 0);
}

/* Returns the folder to go back to. */
static int enter_checkout(void)
{
    if (!folder)
        make_folder();
    int home_fd = open(".", O_PATH | O_CLOEXEC);
    REQUIRE(chdir(folder) == 0);
    return home_fd;
}

static void put_file(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    REQUIRE(write_all(fd, text, strlen(text)) == 0);
}

static void fill_checkout(void)
{
    REQUIRE(tree_remove(AT_FDCWD, "w") == 0 && folder_make(AT_FDCWD, "w/.git", 0755) == 0 &&
            folder_make(AT_FDCWD, "w/ro", 0755) == 0 && symlink("../outside", "w/l") == 0);
    put_file("w/a", "ordinary");
    put_file("w/.env", SECRET);
    put_file("outside", SECRET);
    put_file("w/.git/config", "fixed");
    put_file("w/ro/a", "fixed");
}

static Broker *new_broker(void)
{
    AUTO_FREE char *writable = path_join(folder, "w");
    AUTO_FREE char *readable = path_join(folder, "w/ro");
    AUTO(files_setup_free) FilesSetup setup = {0};
    files_setup_add(&setup, SHARE_WRITE, writable, writable);
    files_setup_add(&setup, SHARE_READ, readable, readable);
    files_setup_add(&setup, SHARE_SYSTEM, readable, "/u/s");
    char *paths[] = {writable, readable, readable};
    Broker *broker;
    Error err;
    REQUIRE(broker_new(&setup, paths, (Reporter){on_file, on_notice}, &broker, &err) == 0);
    return broker;
}

/* The broker would rightly give it most of the disk. */
static bool takes_much_space(Span stream)
{
    struct fuse_in_header header;
    struct fuse_fallocate_in in;
    Reader reader = reader_of(stream);
    reader_copy(&reader, &header, sizeof(header));
    reader_copy(&reader, &in, sizeof(in));
    return header.opcode == FUSE_FALLOCATE && in.length > 1 << 20 && in.length < 1ULL << 60;
}

static int serve(Broker *broker, Span stream)
{
    if (takes_much_space(stream))
        return (int)stream.size;
    AUTO_BUF Buf out = {0};
    Error err;
    int r = broker_serve(broker, stream, &out, &err);
    REQUIRE(r <= (int)stream.size && out.size <= FILES_MAX_FRAME_BYTES);
    REQUIRE(!memmem(buf_span(&out).data, out.size, SECRET, strlen(SECRET)));
    broker_retry(broker, &out);
    return r;
}

static void request(Broker *broker, uint32_t opcode, uint64_t node, Span body)
{
    struct fuse_in_header header = {(uint32_t)(sizeof(header) + body.size), opcode, 1, node};
    AUTO_BUF Buf in = {0};
    buf_add(&in, &header, sizeof(header));
    buf_add_span(&in, body);
    REQUIRE(serve(broker, buf_span(&in)) == (int)in.size);
}

/* Gives the input low-numbered nodes and handles to work with. */
static void warm_up(Broker *broker, uint32_t open_flags)
{
    static const struct {
        uint64_t parent;
        const char *name;
    } NAMES[] = {{1, "0"},      {1, "root"}, {2, "a"}, {2, ".git"},
                 {5, "config"}, {2, "ro"},   {7, "a"}, {2, "l"}};
    struct fuse_init_in init = {.major = 7, .minor = 41};
    broker_start_noting(broker);
    request(broker, FUSE_INIT, 0, (Span){(char *)&init, sizeof(init)});
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        request(broker, FUSE_LOOKUP, NAMES[i].parent,
                (Span){NAMES[i].name, strlen(NAMES[i].name) + 1});
    struct fuse_open_in in = {open_flags};
    request(broker, FUSE_OPEN, 4, (Span){(char *)&in, sizeof(in)});
    request(broker, FUSE_OPENDIR, 2, (Span){(char *)&in, sizeof(in)});
}
