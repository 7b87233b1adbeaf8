// SPDX-License-Identifier: GPL-3.0-or-later
// The trailer is the magic "UNSP", u8 user stop, u8 kernel stop, u16 count of runs, that many runs
// of (u8 method, u8 frames) from the innermost frame on, and zeros up to a multiple of 8.
#include "stacks/chain.h"

enum {
    TRAILER_MAGIC = 'U' | 'N' << 8 | 'S' << 16 | 'P' << 24,
    TRAILER_HEAD_SIZE = 8,
    // The field's count and two context markers, and the trailer's head and padding.
    FIXED_SIZE = 3 * 8 + TRAILER_HEAD_SIZE + 8,
};

static uint32_t run_length(const struct chain *chain, uint32_t start)
{
    uint32_t length = 1;
    while (length < UINT8_MAX && start + length < chain->count &&
           chain->methods[start + length] == chain->methods[start])
        length++;
    return length;
}

static struct chain cut_to_fit(struct chain chain, size_t room)
{
    size_t size = FIXED_SIZE;
    for (uint32_t start = 0, length; start < chain.count; start += length) {
        length = run_length(&chain, start);
        size += 2;
        if (size + 8 * length > room) {
            uint32_t count = start + (room > size ? (room - size) / 8 : 0);
            if (chain.count > chain.kernel_count)
                chain.user_stop = UNSPOOL_STOP_TOO_DEEP;
            if (count < chain.kernel_count) {
                chain.kernel_stop = UNSPOOL_STOP_TOO_DEEP;
                chain.kernel_count = count;
            }
            chain.count = count;
        }
        size += 8 * length;
    }
    return chain;
}

static void append_half(GByteArray *field, uint64_t context, const uint64_t *addresses,
                        size_t count)
{
    if (count) {
        g_byte_array_append(field, (const uint8_t *)&context, sizeof context);
        g_byte_array_append(field, (const uint8_t *)addresses, count * sizeof *addresses);
    }
}

static void append_trailer(GByteArray *trailer, const struct chain *chain)
{
    static const uint8_t zeros[TRAILER_HEAD_SIZE];
    size_t head_offset = trailer->len;
    struct {
        uint32_t magic;
        uint8_t user_stop, kernel_stop;
        uint16_t runs;
    } head = {TRAILER_MAGIC, chain->user_stop, chain->kernel_stop, 0};
    g_byte_array_append(trailer, zeros, sizeof head);
    for (uint32_t start = 0; start < chain->count; head.runs++) {
        uint8_t run[2] = {chain->methods[start], run_length(chain, start)};
        g_byte_array_append(trailer, run, sizeof run);
        start += run[1];
    }
    g_byte_array_append(trailer, zeros, (head_offset - trailer->len) % 8);
    memcpy(trailer->data + head_offset, &head, sizeof head);
}

struct chain chain_store(const struct chain *chain, size_t room, GByteArray *field,
                         GByteArray *trailer)
{
    struct chain kept = cut_to_fit(*chain, room);
    uint32_t user_count = kept.count - kept.kernel_count;
    uint64_t entries = kept.count + (kept.kernel_count != 0) + (user_count != 0);
    g_byte_array_append(field, (const uint8_t *)&entries, sizeof entries);
    append_half(field, PERF_CONTEXT_KERNEL, kept.addresses, kept.kernel_count);
    append_half(field, PERF_CONTEXT_USER, kept.addresses + kept.kernel_count, user_count);
    append_trailer(trailer, &kept);
    return kept;
}

static enum unspool_stop read_stop(struct cursor *trailer)
{
    uint8_t stop = cursor_u8(trailer);
    return stop < UNSPOOL_STOP_COUNT ? stop : UNSPOOL_STOP_DAMAGED_INFO;
}

bool chain_is_stored(const struct sample *sample)
{
    struct cursor trailer = sample->trailer;
    return cursor_u32(&trailer) == TRAILER_MAGIC;
}

bool chain_load(const struct sample *sample, struct unspool_trace *trace, struct chain *chain)
{
    struct cursor trailer = sample->trailer, entries = sample->callchain;
    if (cursor_u32(&trailer) != TRAILER_MAGIC)
        return false;
    *chain = (struct chain){.addresses = trace->addresses, .methods = trace->methods};
    chain->user_stop = read_stop(&trailer);
    chain->kernel_stop = read_stop(&trailer);

    bool in_user_half = false;
    while (cursor_left(&entries) && chain->count < trace->capacity) {
        uint64_t entry = cursor_u64(&entries);
        if (!in_user_half && entry >= PERF_CONTEXT_MAX) {
            in_user_half = entry == PERF_CONTEXT_USER;
            continue;
        }
        trace->addresses[chain->count++] = entry;
        chain->kernel_count += !in_user_half;
    }

    uint32_t described = 0;
    for (uint16_t runs = cursor_u16(&trailer); runs && !trailer.failed; runs--) {
        uint8_t method = cursor_u8(&trailer), length = cursor_u8(&trailer);
        if (method >= UNSPOOL_METHOD_COUNT || length > chain->count - described)
            return false;
        memset(trace->methods + described, method, length);
        described += length;
    }
    trace->count = chain->count;
    return !trailer.failed && described == chain->count;
}
