#include "serve/question.h"

#include <errno.h>

/* Their sizes are bounded by the frame. A token or a name that is too long is merely unknown. */
static const struct {
    FrontType type;
    bool has_number;
    bool has_token;
    bool has_name;
} ALLOWED[] = {
    {FRONT_CHECK, true, true, false},    {FRONT_OPEN, true, true, true},
    {FRONT_SCRAPE, true, true, false},   {FRONT_DIAL, true, false, true},
    {FRONT_RESOLVE, true, false, false}, {FRONT_DRAINED, false, false, false},
    {FRONT_STRANGER, true, false, true},
};

int front_question_read(uint32_t type, Reader *payload, FrontQuestion *ret_question)
{
    for (size_t i = 0; i < COUNT_OF(ALLOWED); i++) {
        if (ALLOWED[i].type != type)
            continue;
        FrontQuestion question = {ALLOWED[i].type, 0, span_of(""), span_of(""), span_of("")};
        if (ALLOWED[i].has_number)
            question.number = reader_u32(payload);
        if (ALLOWED[i].has_token)
            question.token = reader_bytes(payload, FRONT_MAX_QUESTION_BYTES);
        if (ALLOWED[i].has_name)
            question.name = reader_bytes(payload, FRONT_MAX_QUESTION_BYTES);
        if (type == FRONT_OPEN)
            question.principal = reader_bytes(payload, FRONT_MAX_QUESTION_BYTES);
        if (reader_finish(payload) < 0 || memchr(question.name.data, '\0', question.name.size))
            return -EBADMSG;
        *ret_question = question;
        return 0;
    }
    return -EBADMSG;
}
