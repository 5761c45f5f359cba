#include "monitor/loss.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "files/rules.h"
#include "monitor/root_tree.h"

#define OBEYED_ADVICE \
    "Do not keep the first file named: programs run or obey it unasked, so it is where a trojan " \
    "would write."

enum {
    MAX_NAMED = 3,
    /* Well within an Error, since advice that was cut inside its quotes is not safe to paste. */
    MAX_OPTIONS_BYTES = 800,
};

static bool survives_printing(const char *text)
{
    AUTO_BUF Buf shown = {0};
    text_escape(&shown, span_of(text), TEXT_ONE_LINE);
    return span_equal(buf_span(&shown), span_of(text));
}

static bool is_obeyed(const char *path)
{
    AUTO_FREE char *folded = rules_fold(path);
    return rules_judge(folded, rules_depth(folded)) & BAR_OBEYED;
}

/* The first of `paths` beneath `folder` that programs run or obey unasked, or NULL. */
static const char *find_obeyed(const StrList *paths, const char *folder)
{
    STRLIST_FOREACH (path, paths)
        if (path_beneath(folder, path) && is_obeyed(path))
            return path;
    return NULL;
}

/* A kept folder holds all that the server makes in it, but not what lies in a folder of the root.
 */
static bool is_covered(const FilesSetup *files, const StrList *folders, const char *path)
{
    STRLIST_FOREACH (other, folders) {
        const char *rest = path_beneath(other, path);
        if (!rest || !rest[0])
            continue;
        AUTO_FREE char *entry = xstrndup(path, (size_t)(strchrnul(rest, '/') - path));
        if (root_tree_type(files, entry) == 0)
            return true;
    }
    return false;
}

static void choose_folders(const StrList *paths, const FilesSetup *files, StrList *keep,
                           Buf *options)
{
    AUTO_STRLIST StrList folders = {0};
    STRLIST_FOREACH (path, paths) {
        AUTO_FREE char *folder = path_parent(path);
        /* A file of the root would show through a kept folder, and changes be lost as before. */
        if (strcmp(folder, "/") != 0 && survives_printing(folder) &&
            !strlist_has(&folders, folder) && root_tree_type(files, path) == 0 &&
            !find_obeyed(paths, folder))
            strlist_add(&folders, folder);
    }
    STRLIST_FOREACH (folder, &folders) {
        AUTO_FREE char *word = text_shell_word(folder);
        if (is_covered(files, &folders, folder) || options->size + strlen(word) > MAX_OPTIONS_BYTES)
            continue;
        strlist_add(keep, folder);
        buf_printf(options, " --keep %s", word);
    }
}

void loss_explain(const StrList *paths, const FilesSetup *files, StrList *keep, Error *ret_notice)
{
    const char *obeyed = find_obeyed(paths, "/");
    AUTO_BUF Buf names = {0};
    buf_printf(&names, "%.400s", obeyed ?: "");
    for (size_t i = 0, named = obeyed != NULL; i < paths->count && named < MAX_NAMED; i++)
        if (paths->items[i] != obeyed)
            buf_printf(&names, "%s%.400s", named++ > 0 ? ", " : "", paths->items[i]);
    error_record(ret_notice, -ENODATA,
                 "what looks like the server's data was thrown away with its machine: %s%s",
                 buf_span(&names).data, paths->count > MAX_NAMED ? " and more" : "");

    AUTO_BUF Buf options = {0};
    choose_folders(paths, files, keep, &options);
    if (obeyed && keep->count > 0)
        error_advise(ret_notice, OBEYED_ADVICE " To keep other data, add:%s", options.data);
    else if (obeyed)
        error_advise(ret_notice, OBEYED_ADVICE);
    else if (keep->count > 0)
        error_advise(ret_notice, "To keep it from now on, add:%s", options.data);
    else
        error_advise(ret_notice, "It cannot be kept there. Give the server another folder through "
                                 "its own settings, and name that folder in --keep.");
}
