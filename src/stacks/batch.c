// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/batch.h"

#include "base/table_memory.h"
#include "perfdata/note.h"
#include "stacks/certainty.h"

enum {
    BATCH_ENTRIES = 256,
    BATCH_BYTES = 2 << 20,
    // Memory is slow, so a sample's fields are fetched well ahead of its turn, and then its stack.
    FIELDS_AHEAD = 12,
    FIELD_BYTES = 320,
    STACKS_AHEAD = 5,
};

static void entry_release(struct entry *entry)
{
    block_release(entry->record.block);
    if (entry->companion.bytes)
        block_release(entry->companion.block);
    if (entry->unwound.pieces)
        stack_pieces_free(entry->unwound.pieces);
}

struct entry *batch_add(struct batch *batch, const struct record *record)
{
    if (!batch->entries.items)
        batch->entries.items = table_memory_new(BATCH_ENTRIES, sizeof(struct entry));
    struct entry *entry = &batch->entries.items[batch->entries.count++];
    if (batch->entries.count + FIELDS_AHEAD <= BATCH_ENTRIES)
        prefetch_to_write(entry + FIELDS_AHEAD, offsetof(struct entry, unwound.record));
    entry->record = *record;
    entry->companion.bytes = NULL;
    entry->unwound.pieces = NULL;
    entry->state = record->type == PERF_RECORD_SAMPLE ? ENTRY_SAMPLE : ENTRY_OTHER_RECORD;
    batch->bytes += record->size;
    return entry;
}

void batch_attach_pieces(struct batch *batch, struct entry *entry, struct stack_pieces *pieces)
{
    entry->unwound.pieces = pieces;
    for (size_t i = 0; pieces && i < pieces->notes.count; i++)
        batch->bytes += pieces->notes.items[i].size;
}

bool batch_is_full(const struct batch *batch)
{
    return batch->entries.count == BATCH_ENTRIES || batch->bytes >= BATCH_BYTES;
}

static void parse_entry(struct entry *entry, struct sample_unwinder *unwinder)
{
    if (entry->state != ENTRY_SAMPLE)
        return;
    struct sample *sample = &entry->unwound.sample;
    entry->unwound.record = &entry->record;
    entry->unwound.chain = entry->unwound.second_opinion = (struct chain){0};
    if (!(entry->record.event && sample_parse(&entry->record, sample)))
        entry->state = ENTRY_DAMAGED_SAMPLE;
    else if (unwinder)
        sample_unwinder_prefetch(unwinder, &entry->unwound);
}

static void unwind_entry(struct batch *batch, struct entry *entry, struct sample_unwinder *unwinder)
{
    struct unwound *unwound = &entry->unwound;
    const struct record *companion = entry->companion.bytes ? &entry->companion : NULL;
    bool is_kernel_note = companion && companion->type == RECORD_NOTE;
    unwound->kernel_note = is_kernel_note ? companion : NULL;
    if (!unwinder)
        return;

    size_t used = batch->addresses.count;
    vec_reserve(&batch->addresses, used + SAMPLE_UNWIND_ROOM);
    vec_reserve(&batch->methods, used + SAMPLE_UNWIND_ROOM);
    struct unspool_trace room = {.addresses = batch->addresses.items + used,
                                 .methods = batch->methods.items + used,
                                 .capacity = SAMPLE_UNWIND_ROOM};
    if (!sample_unwind(unwinder, unwound, is_kernel_note ? NULL : companion, room))
        entry->state = ENTRY_SAMPLE_WITHOUT_COPY;
    // A second opinion's frames follow the chain's, and the two are to be compared as they are.
    if (unwound->task.hidden && !unwound->second_opinion.count)
        chain_keep_certain(&unwound->chain, &unwound->sample, &unwound->task);
    unwound->fingerprint = fingerprint_of_chain(&unwound->chain, &unwound->task);
    batch->addresses.count += unwound->chain.count + unwound->second_opinion.count;
}

static void point_at_frames(const struct batch *batch, struct chain *chain, size_t *offset)
{
    chain->addresses = batch->addresses.items + *offset;
    chain->methods = batch->methods.items + *offset;
    *offset += chain->count;
}

void batch_unwind(struct batch *batch, struct sample_unwinder *unwinder)
{
    struct entry *entries = batch->entries.items;
    size_t count = batch->entries.count;
    prefetch_to_write(entries, MIN(count, FIELDS_AHEAD) * sizeof *entries);
    for (size_t i = 0, fetched = 0, parsed = 0; i < count; i++) {
        for (; fetched < MIN(i + FIELDS_AHEAD, count); fetched++) {
            // The fields of a sample lie at both ends of its record.
            const struct record *record = &entries[fetched].record;
            prefetch(record->bytes, MIN(record->size, FIELD_BYTES));
            prefetch(record->bytes + record->size - 8, 8);
            if (fetched + FIELDS_AHEAD < count)
                prefetch_to_write(&entries[fetched + FIELDS_AHEAD], sizeof *entries);
        }
        while (parsed < MIN(i + STACKS_AHEAD, count))
            parse_entry(&entries[parsed++], unwinder);
        if (entries[i].state == ENTRY_SAMPLE)
            unwind_entry(batch, &entries[i], unwinder);
    }
    // The frames may have moved as their arrays grew.
    size_t offset = 0;
    VEC_FOREACH(entry, &batch->entries) {
        if (entry->state != ENTRY_OTHER_RECORD && batch->addresses.items) {
            point_at_frames(batch, &entry->unwound.chain, &offset);
            point_at_frames(batch, &entry->unwound.second_opinion, &offset);
        }
    }
}

void batch_empty(struct batch *batch)
{
    VEC_FOREACH(entry, &batch->entries)
        entry_release(entry);
    batch->entries.count = batch->addresses.count = batch->bytes = 0;
}

void batch_clear(struct batch *batch)
{
    batch_empty(batch);
    vec_free(&batch->entries);
    vec_free(&batch->addresses);
    vec_free(&batch->methods);
}
