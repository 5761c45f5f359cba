#include "credential/sieve.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/sys.h"

/*
 * The search hashes a short sample of the text at every `stride` bytes, and looks it up among the
 * samples that the ends of the spellings could give. Unlike memmem(), whose skips depend on single
 * bytes of what it seeks, it takes another path only where a whole sample is right.
 */
enum {
    WORD_BYTES = sizeof(uint64_t),
    MAX_STRIDE_BYTES = 48,
    /* Samples are two words long if the spellings leave room for this stride. */
    MIN_WIDE_STRIDE_BYTES = 8,
    SLOTS_PER_SAMPLE = 8,
    MARK_BITS = 17,
};

typedef struct {
    uint64_t hash;
    uint32_t spelling; /* its index plus one; 0 in a free slot */
    uint32_t offset;   /* of the sample within it */
} Slot;

struct Sieve {
    Spellings spellings;
    size_t sample_bytes;
    size_t stride;
    uint64_t keys[2];
    Slot *slots;
    unsigned slot_bits;
    /* A bit for each sample's hash. Far sparser than `slots`, so the search seldom branches. */
    uint64_t marks[(1 << MARK_BITS) / 64];
    bool only_token_bytes; /* in all spellings */

    /* The end of the stream so far, as it came and as it will go. */
    Buf held;
    Buf held_clean;
};

static uint64_t hash_sample(const Sieve *sieve, const char *sample)
{
    uint64_t first;
    uint64_t last;
    memcpy(&first, sample, WORD_BYTES);
    memcpy(&last, sample + sieve->sample_bytes - WORD_BYTES, WORD_BYTES);
    uint64_t mixed = first * sieve->keys[0];
    return ((mixed ^ mixed >> 32) + last) * sieve->keys[1];
}

static size_t first_slot(const Sieve *sieve, uint64_t hash)
{
    return hash >> (64 - sieve->slot_bits);
}

static size_t next_slot(const Sieve *sieve, size_t slot)
{
    return (slot + 1) & (((size_t)1 << sieve->slot_bits) - 1);
}

static size_t mark_of(uint64_t hash)
{
    return hash >> (64 - MARK_BITS);
}

static void index_spelling(Sieve *sieve, size_t index)
{
    const Spelling *spelling = &sieve->spellings.items[index];
    for (size_t back = 0; back < sieve->stride; back++) {
        size_t offset = spelling->size - sieve->sample_bytes - back;
        uint64_t hash = hash_sample(sieve, spelling->real + offset);
        size_t slot = first_slot(sieve, hash);
        while (sieve->slots[slot].spelling)
            slot = next_slot(sieve, slot);
        sieve->slots[slot] = (Slot){hash, (uint32_t)index + 1, (uint32_t)offset};
        sieve->marks[mark_of(hash) / 64] |= 1ULL << mark_of(hash) % 64;
    }
}

static bool is_token_byte(unsigned char byte)
{
    return isalnum(byte) || (byte && strchr("-._~+/=:%\\", byte));
}

Sieve *sieve_new(Spellings *spellings)
{
    Sieve *sieve = NEW(Sieve);
    sieve->spellings = MOVE_VALUE(*spellings, (Spellings){0});
    sieve->only_token_bytes = true;
    size_t shortest = SIZE_MAX;
    for (size_t i = 0; i < sieve->spellings.count; i++) {
        const Spelling *spelling = &sieve->spellings.items[i];
        shortest = MIN(shortest, spelling->size);
        for (const char *at = spelling->real; *at; at++)
            sieve->only_token_bytes &= is_token_byte((unsigned char)*at);
    }
    size_t wide = 2 * (size_t)WORD_BYTES;
    sieve->sample_bytes = shortest >= wide + MIN_WIDE_STRIDE_BYTES ? wide : WORD_BYTES;
    sieve->stride = MIN(shortest - sieve->sample_bytes + 1, MAX_STRIDE_BYTES);

    sys_random(sieve->keys, sizeof sieve->keys);
    sieve->keys[0] |= 1;
    sieve->keys[1] |= 1;
    size_t slot_count = sieve->spellings.count * sieve->stride * SLOTS_PER_SAMPLE;
    for (sieve->slot_bits = 8; (size_t)1 << sieve->slot_bits < slot_count;)
        sieve->slot_bits++;
    sieve->slots = xcalloc((size_t)1 << sieve->slot_bits, sizeof(Slot));
    for (size_t i = 0; i < sieve->spellings.count; i++)
        index_spelling(sieve, i);
    return sieve;
}

void sieve_free(Sieve *sieve)
{
    if (!sieve)
        return;
    spellings_free(&sieve->spellings);
    free(sieve->slots);
    buf_free(&sieve->held);
    buf_free(&sieve->held_clean);
    free(sieve);
}

static void replace_at(const Spelling *spelling, Span text, size_t start, char *clean)
{
    size_t end = start + spelling->size;
    if (end > text.size || CRYPTO_memcmp(text.data + start, spelling->real, spelling->size) != 0)
        return;
    memcpy(clean + start, spelling->stand_in, spelling->size);
    if (start > 0)
        clean[start - 1] = shared_digit_replace(spelling->before, clean[start - 1]);
    if (end < text.size)
        clean[end] = shared_digit_replace(spelling->after, clean[end]);
}

/* The first sample from `at` on that is marked, or a place past the last sample. */
static size_t skip_unmarked(const Sieve *sieve, Span text, size_t at)
{
    for (; at + sieve->sample_bytes <= text.size; at += sieve->stride) {
        size_t mark = mark_of(hash_sample(sieve, text.data + at));
        if (sieve->marks[mark / 64] >> mark % 64 & 1)
            break;
    }
    return at;
}

/* It reads `text` and writes to its copy, so that replacing one secret never hides another. */
static void replace_all(const Sieve *sieve, Span text, char *clean)
{
    for (size_t at = skip_unmarked(sieve, text, 0); at + sieve->sample_bytes <= text.size;
         at = skip_unmarked(sieve, text, at + sieve->stride)) {
        uint64_t hash = hash_sample(sieve, text.data + at);
        for (size_t i = first_slot(sieve, hash); sieve->slots[i].spelling;
             i = next_slot(sieve, i)) {
            const Slot *slot = &sieve->slots[i];
            if (slot->hash == hash && slot->offset <= at)
                replace_at(&sieve->spellings.items[slot->spelling - 1], text, at - slot->offset,
                           clean);
        }
    }
}

void sieve_text(const Sieve *sieve, char *text, size_t size)
{
    AUTO_BUF Buf original = {0};
    buf_add(&original, text, size);
    replace_all(sieve, buf_span(&original), text);
}

/* No value holds a line end, so a server-sent event never waits. */
static size_t bytes_to_hold(const Sieve *sieve, Span text)
{
    size_t most = MIN(text.size, sieve->spellings.longest_value * SPELLING_MAX_GROWTH);
    for (size_t count = 0; count < most; count++) {
        unsigned char byte = (unsigned char)text.data[text.size - 1 - count];
        if (sieve->only_token_bytes ? !is_token_byte(byte) : iscntrl(byte))
            return count;
    }
    return most;
}

void sieve_pass(Sieve *sieve, Span input, bool last, Buf *out)
{
    AUTO_BUF Buf seam = MOVE_VALUE(sieve->held, (Buf){0});
    size_t size = seam.size + input.size;
    if (size == 0)
        return;
    buf_reserve(out, size);
    buf_add_span(out, buf_span(&sieve->held_clean));
    buf_add_span(out, input);

    /* What was held is joined only to as much of the input as a spelling could reach into. */
    size_t reach = sieve->spellings.longest_value * SPELLING_MAX_GROWTH + 1;
    buf_add(&seam, input.data, MIN(input.size, reach));
    replace_all(sieve, buf_span(&seam), out->data + out->size - size);
    Span text = input.size > reach ? input : buf_span(&seam);
    if (input.size > reach)
        replace_all(sieve, input, out->data + out->size - input.size);

    size_t count = last ? 0 : bytes_to_hold(sieve, text);
    buf_add(&sieve->held, text.data + text.size - count, count);
    buf_truncate(&sieve->held_clean, 0);
    buf_add(&sieve->held_clean, out->data + out->size - count, count);
    buf_truncate(out, out->size - count);
}

size_t sieve_held_bytes(const Sieve *sieve)
{
    return sieve->held.size;
}
