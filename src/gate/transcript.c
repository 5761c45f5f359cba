#include "gate/transcript.h"

#include <errno.h>

#include "base/jspan.h"
#include "wire/gate.h"

void transcript_put(Buf *out, const Transcript *transcript)
{
    put_u32(out, TRANSCRIPT_VERSION);
    put_u32(out, transcript->refused);
    for (Topic topic = 0; topic < TOPIC_COUNT; topic++)
        put_bytes(out, buf_span(&transcript->answers[topic]));
    put_bytes(out, buf_span(&transcript->rest));
}

size_t transcript_size(const Transcript *transcript)
{
    size_t size = (3 + TOPIC_COUNT) * sizeof(uint32_t) + transcript->rest.size;
    for (Topic topic = 0; topic < TOPIC_COUNT; topic++)
        size += transcript->answers[topic].size;
    return size;
}

/* An answer is pasted into a response, so it must not be able to end that or its line. */
static bool is_answer(Span text)
{
    Span value;
    Error ignored;
    return jspan_check(text, &value, &ignored) == 0 && value.size == text.size &&
           jspan_kind(value) == JSPAN_OBJECT && !memchr(text.data, '\n', text.size);
}

int transcript_read(Span bytes, Transcript *ret_transcript)
{
    Reader reader = reader_of(bytes);
    uint32_t version = reader_u32(&reader);
    bool refused = reader_below(&reader, 2);
    Span answers[TOPIC_COUNT];
    for (Topic topic = 0; topic < TOPIC_COUNT; topic++)
        answers[topic] = reader_bytes(&reader, GATE_MAX_TRANSCRIPT_BYTES);
    Span rest = reader_bytes(&reader, GATE_MAX_TRANSCRIPT_BYTES);
    if (reader_finish(&reader) < 0 || version != TRANSCRIPT_VERSION)
        return -EBADMSG;
    for (Topic topic = 0; topic < TOPIC_COUNT; topic++)
        if ((topic == TOPIC_HANDSHAKE || answers[topic].size > 0) && !is_answer(answers[topic]))
            return -EBADMSG;

    *ret_transcript = (Transcript){.refused = refused};
    for (Topic topic = 0; topic < TOPIC_COUNT; topic++)
        buf_add_span(&ret_transcript->answers[topic], answers[topic]);
    buf_add_span(&ret_transcript->rest, rest);
    return 0;
}

void transcript_free(Transcript *transcript)
{
    for (Topic topic = 0; topic < TOPIC_COUNT; topic++)
        buf_free(&transcript->answers[topic]);
    buf_free(&transcript->rest);
}
