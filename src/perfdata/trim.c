// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/trim.h"

// Some room stays unused unless the kernel filled all of it, since that is how a reader tells a
// copy that was too short from one that ended with the stack.
static uint64_t trimmed_capacity(const struct record *record, const struct sample *sample,
                                 size_t limit)
{
    uint64_t room = limit - (record->size - sample->stack_capacity);
    return MIN(MIN(cursor_left(&sample->stack) + 8, room) & ~UINT64_C(7), sample->stack_capacity);
}

size_t sample_trimmed_size(const struct record *record, const struct sample *sample, size_t limit)
{
    return record->size - (sample->stack_capacity - trimmed_capacity(record, sample, limit));
}

void sample_trim(const struct record *record, const struct sample *sample, size_t limit,
                 uint8_t *to)
{
    uint64_t capacity = trimmed_capacity(record, sample, limit);
    uint64_t copied = MIN(cursor_left(&sample->stack), capacity);
    uint16_t size = sample_trimmed_size(record, sample, limit);
    if (!capacity) {
        memcpy(to, record->bytes, size);
        return;
    }
    size_t stack_start = sample->stack_offset + sizeof capacity;
    size_t stack_end = stack_start + sample->stack_capacity;
    memcpy(to, record->bytes, stack_start + copied);
    memcpy(to + offsetof(struct perf_event_header, size), &size, sizeof size);
    memcpy(to + sample->stack_offset, &capacity, sizeof capacity);
    // The kernel leaves older records in the unused room.
    memset(to + stack_start + copied, 0, capacity - copied);
    memcpy(to + stack_start + capacity, record->bytes + stack_end, record->size - stack_end);
    memcpy(to + stack_start + capacity, &copied, sizeof copied);
}
