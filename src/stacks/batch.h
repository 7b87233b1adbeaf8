// SPDX-License-Identifier: GPL-3.0-or-later
// Consecutive records, whose samples are unwound together on one thread.
#pragma once

#include "base/prefetch.h"
#include "stacks/sample_unwinder.h"

enum entry_state {
    ENTRY_OTHER_RECORD,
    ENTRY_SAMPLE,
    ENTRY_DAMAGED_SAMPLE,
    ENTRY_SAMPLE_WITHOUT_COPY,
};

// A record, and what was known when its turn came. It holds the blocks of all its records.
struct entry {
    _Alignas(CACHE_LINE) struct record record;
    struct record companion; // a sample's kernel stack or deferred chain, if `bytes` is set
    enum entry_state state;
    struct unwound unwound; // just the task, until the batch is unwound
};

// Zero is empty.
struct batch {
    VEC(struct entry) entries;
    size_t bytes;
    VEC(uint64_t) addresses;
    VEC(uint8_t) methods;
};

// Takes over the record's block. The entry stays in place until the batch is emptied.
struct entry *batch_add(struct batch *batch, const struct record *record);
// Takes over the pieces, if there are any.
void batch_attach_pieces(struct batch *batch, struct entry *entry, struct stack_pieces *pieces);

// For the sink. A batch goes back and forth between cores, so its entries are seldom in the cache.
static inline __attribute__((always_inline)) void batch_prefetch(const struct batch *batch,
                                                                 size_t index)
{
    if (index < batch->entries.count)
        prefetch(&batch->entries.items[index], offsetof(struct entry, unwound.sample.callchain));
}

bool batch_is_full(const struct batch *batch);
// Without an unwinder, the samples are only parsed.
void batch_unwind(struct batch *batch, struct sample_unwinder *unwinder);
void batch_empty(struct batch *batch);
void batch_clear(struct batch *batch);
