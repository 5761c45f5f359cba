#include "pins/review.h"

#include "base/file.h"
#include "base/prompt.h"

int review_show(const HeldList *list, int fd, Error *err)
{
    AUTO_BUF Buf text = {0};
    for (size_t i = 0; i < list->count; i++) {
        buf_add_byte(&text, '\n');
        held_render(&list->items[i], &text);
    }
    int r = write_all(fd, text.data, text.size);
    return r < 0 ? error_sys(err, r, "cannot write the output") : 0;
}

static bool user_agrees(size_t count)
{
    const char *question = count == 1 ? "Accept it? [y/N] " : "Accept all of these? [y/N] ";
    Error ignored;
    return prompt_ask(STDERR_FILENO, question, &ignored) == PROMPT_YES;
}

int review_accept(const HeldList *list, Error *err)
{
    int r = 0;
    for (size_t i = 0; r == 0 && i < list->count; i++)
        r = held_accept(&list->items[i], err);
    if (r == 0 && list->count > 0)
        notice("accepted %zu definition%s.", list->count, list->count == 1 ? "" : "s");
    return r;
}

int review_held(const char *lock, ReviewMode mode, int fd, Error *err)
{
    AUTO(held_list_free) HeldList list = {0};
    int r = held_list(lock, &list, err);
    if (r == 0)
        r = held_list_rejected(lock, &list, err);
    if (r < 0 || list.count == 0)
        return r;
    bool asks = mode == REVIEW_ASK && prompt_is_possible(STDERR_FILENO);
    r = review_show(&list, asks && !isatty(fd) ? STDERR_FILENO : fd, err);
    if (r < 0)
        return r;
    const char *plural = list.count == 1 ? "" : "s";
    if (mode != REVIEW_ACCEPT && !(asks && user_agrees(list.count))) {
        notice("left %zu definition%s held back. To accept, %s", list.count, plural,
               mode == REVIEW_ASK ? "add --yes, or run: fourwalls approve"
                                  : "use prepare --update, or run: fourwalls approve");
        return 0;
    }
    return review_accept(&list, err);
}
