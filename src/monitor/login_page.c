#include "monitor/login_page.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/prompt.h"
#include "base/text.h"
#include "monitor/browser.h"
#include "oauth/bounds.h"
#include "policy/remote.h"

struct LoginPage {
    LoginPageSpec spec;
    char *address;
    char *code; /* "" unless the login is by device */
    HttpUrl url;
    Bound bound;
    uint64_t net; /* its line in the record, until that has an end */
    Browser *browser;
    Stream *keyboard;
    unsigned pasted_lines;
};

enum {
    MAX_PASTED_LINES = 100
};

static int judge(LoginPage *page, Error *err)
{
    AUTO(bounds_free) Bounds bounds = {0};
    int r = bounds_make(page->spec.setup, &bounds, err);
    r = r ?: bounds_judge(&bounds, "GET", page->address, &page->url, err);
    if (r < 0)
        return r;
    page->bound = r;
    const NetReport report = bounds_report("GET", &page->url);
    return record_net(page->spec.commons->record, &report, &page->net, err);
}

int login_page_new(const LoginPageSpec *spec, const OauthRequest *request, LoginPage **ret_page,
                   Error *err)
{
    LoginPage *page = NEW(LoginPage);
    page->spec = *spec;
    page->address = xstrdup(request->address);
    page->code = xstrdup(request->code);
    int r = judge(page, err);
    if (r < 0)
        login_page_free(page);
    else
        *ret_page = page;
    return r;
}

const Endpoint *login_page_doubt(const LoginPage *page)
{
    return page->bound == BOUND_PUBLIC ? &page->url.endpoint : NULL;
}

static void on_typed(void *context)
{
    LoginPage *page = context;
    Buf *input = stream_input(page->keyboard);
    for (const char *end; (end = memchr(buf_span(input).data, '\n', input->size));) {
        size_t size = (size_t)(end - input->data);
        if (size > 0 && size <= REMOTE_MAX_TEXT_BYTES && page->pasted_lines++ < MAX_PASTED_LINES)
            worker_send(page->spec.program, OAUTH_PASTED, (Span){input->data, size}, -1);
        buf_consume(input, size + 1);
    }
    if (input->size > REMOTE_MAX_TEXT_BYTES || page->pasted_lines >= MAX_PASTED_LINES)
        stream_free(MOVE_PTR(page->keyboard));
}

/* The wait goes on, since a browser may still come back. */
static void on_keyboard_end(void *context, int error __attribute__((unused)))
{
    LoginPage *page = context;
    buf_add_byte(stream_input(page->keyboard), '\n');
    on_typed(page);
    stream_free(MOVE_PTR(page->keyboard));
}

static void listen_to_user(LoginPage *page)
{
    static const StreamEvents EVENTS = {.on_data = on_typed, .on_end = on_keyboard_end};
    if (isatty(STDIN_FILENO) && !prompt_is_possible(STDIN_FILENO))
        return;
    int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (fd >= 0)
        page->keyboard = stream_new(page->spec.commons->loop, fd, STREAM_INHERITED, &EVENTS, page);
}

static void on_browser_failure(void *context, const Error *cause)
{
    const LoginPageSpec *spec = &((LoginPage *)context)->spec;
    Error failure = *cause;
    if (spec->owns_input) {
        error_advise(&failure, "Open the address above yourself.");
        console_write_error(spec->commons->console, &failure);
    } else {
        error_advise(&failure, "Run: fourwalls login %s", spec->setup->selector);
        spec->on_failure(spec->context, &failure);
    }
}

static void show(LoginPage *page)
{
    const LoginPageSpec *spec = &page->spec;
    bool takes_paste = spec->owns_input && !page->code[0];
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "fourwalls: to log in to %s, open:\n  %s\n",
               remote_url(&spec->net->policy.remote).endpoint.host, page->address);
    if (page->code[0])
        buf_printf(&text, "  There, enter the code: %s\n", page->code);
    if (takes_paste)
        buf_add_text(&text, "  On another machine, the last page will not load. "
                            "Paste its address here.\n");
    console_write_text(spec->commons->console, buf_span(&text));

    AUTO_BUF Buf answer = {0};
    put_u32(&answer, 0);
    worker_send(spec->program, OAUTH_GO_ON, buf_span(&answer), -1);
    if (takes_paste)
        listen_to_user(page);
    Error err;
    if (spec->setup->task == OAUTH_BROWSER &&
        browser_open(spec->commons->loop, page->address, &spec->net->secrets, on_browser_failure,
                     page, &page->browser, &err) < 0)
        on_browser_failure(page, &err);
}

void login_page_settle(LoginPage *page, const Error *refusal)
{
    const LoginPageSpec *spec = &page->spec;
    const NetEndReport end = {MOVE_VALUE(page->net, 0),
                              .error = span_of(refusal ? refusal->text : "")};
    Error err;
    if (record_net_end(spec->commons->record, &end, &err) < 0) {
        spec->on_failure(spec->context, &err);
    } else if (refusal) {
        AUTO_FREE char *host = endpoint_text(&page->url.endpoint);
        AUTO_FREE char *word = text_shell_word(host);
        error_record(&err, -EPERM, "refused to open the login page: %s", refusal->text);
        error_advise(&err, "If your authorization server is there, add: --allow %s", word);
        spec->on_failure(spec->context, &err);
    } else {
        show(page);
    }
}

void login_page_free(LoginPage *page)
{
    if (!page)
        return;
    /* A record that fails stays failed, and the session's end says so. */
    Error ignored;
    if (page->net)
        (void)record_net_lost(page->spec.commons->record, page->net, &ignored);
    browser_free(page->browser);
    stream_free(page->keyboard);
    free(page->address);
    free(page->code);
    free(page);
}
