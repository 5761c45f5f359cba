#include "net/apt_image.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/sys.h"

enum {
    MAX_FILE_BYTES = 64 * 1024,
    MAX_FILES = 64,
};

static const char ARCHIVE[] =
    "http?(s)://@(deb|httpredir|http|ftp?(.[a-z][a-z])).debian.org/debian?(/)";
static const char SECURITY[] = "http?(s)://@(deb.debian.org/debian-security|"
                               "security.debian.org?(/debian-security))?(/)";

static bool is_like(const char *pattern, Span word)
{
    AUTO_FREE char *text = xstrndup(word.data, word.size);
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

/* Returns whether each of Debian's addresses in it has a mirror. */
static bool rewrite_line(const AptMirrors *mirrors, const char *line, Buf *out)
{
    bool is_whole = true;
    while (*line) {
        Span word = {line, strcspn(line, " \t\r") ?: 1};
        const char *mirror = is_like(ARCHIVE, word) ? mirrors->archive : NULL;
        if (is_like(SECURITY, word)) {
            mirror = mirrors->security;
            is_whole = is_whole && mirror;
        }
        buf_add_span(out, mirror ? span_of(mirror) : word);
        line += word.size;
    }
    return is_whole;
}

void apt_image_rewrite(const AptMirrors *mirrors, Span text, Buf *out)
{
    AUTO_FREE char *copy = xstrndup(text.data ?: "", text.size);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        AUTO_BUF Buf changed = {0};
        if (!rewrite_line(mirrors, line, &changed))
            buf_add_text(out,
                         strncasecmp(line, "URIs:", strlen("URIs:")) == 0 ? "Enabled: no\n" : "# ");
        buf_printf(out, "%s%s", buf_span(&changed).data, rest ? "\n" : "");
    }
}

/* An image is untrusted, so no link is followed. A file that we pass over stays as it is. */
static void add_file(const AptMirrors *mirrors, int root_fd, const char *name, StrList *pairs)
{
    AUTO_CLOSE int fd = sys_open_beneath(root_fd, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW, 0);
    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf changed = {0};
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) ||
        read_all(fd, MAX_FILE_BYTES, &text) < 0)
        return;
    apt_image_rewrite(mirrors, buf_span(&text), &changed);
    if (strcmp(buf_span(&text).data, buf_span(&changed).data) == 0)
        return;
    strlist_take(pairs, path_join("/", name));
    strlist_add(pairs, changed.data);
}

static void add_files(const AptMirrors *mirrors, const char *root, StrList *pairs)
{
    static const char FOLDER[] = "etc/apt/sources.list.d";
    AUTO_CLOSE int root_fd = sys_open_canonical(root, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int folder_fd = sys_open_beneath(root_fd, FOLDER, O_RDONLY | O_DIRECTORY, 0);
    AUTO_STRLIST StrList names = {0};
    if (folder_fd >= 0)
        (void)folder_list(folder_fd, &names);
    add_file(mirrors, root_fd, "etc/apt/sources.list", pairs);
    for (size_t i = 0; i < names.count && i < MAX_FILES; i++) {
        AUTO_FREE char *name = path_join(FOLDER, names.items[i]);
        add_file(mirrors, root_fd, name, pairs);
    }
}

void apt_image_add_files(const AptMirrors *mirrors, const FilesSetup *files, StrList *pairs)
{
    for (size_t i = 0; mirrors->archive && i < files->share_count; i++)
        if (files->shares[i].kind == SHARE_SYSTEM && strcmp(files->shares[i].target, "/") == 0)
            add_files(mirrors, files->shares[i].source, pairs);
}
