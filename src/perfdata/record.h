// SPDX-License-Identifier: GPL-3.0-or-later
// One perf record, and the streams that yield them.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "perfdata/recording.h"
#include "unwind/cursor.h"

// The types that perf adds to the kernel's, and kernel types newer than our headers may be.
enum {
    RECORD_CALLCHAIN_DEFERRED = 22,
    RECORD_HEADER_ATTR = 64,
    RECORD_NOTE = 65, // perf's retired HEADER_EVENT_TYPE, which every reader skips
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};

// The memory that records lie in. It is counted by the thread that reads the source, and no other.
struct block {
    size_t references;
    void (*destroy)(struct block *block);
};

static inline void block_hold(struct block *block)
{
    block->references++;
}

static inline void block_release(struct block *block)
{
    if (--block->references == 0)
        block->destroy(block);
}

// A block with one reference, which takes over the array.
struct block *block_of_array(GByteArray *array);

struct record {
    const uint8_t *bytes; // from the perf_event_header on; may be unaligned
    struct block *block;
    const struct event *event; // set by record_identify(), or NULL
    uint64_t time;             // set by record_identify(), or 0
    uint32_t type;
    uint16_t misc;
    uint16_t size;
};

// Steps over one record. False if the bytes end within it, or if its size is impossible.
bool record_parse(struct cursor *cursor, struct block *block, struct record *record);
void record_identify(struct record *record, const struct recording *recording);

struct thread_ids {
    int32_t pid, tid; // -1 if absent
};

// The thread on which the kernel wrote an identified record.
struct thread_ids record_thread(const struct record *record);
// Likewise the CPU, or UINT32_MAX.
uint32_t record_cpu(const struct record *record);

static inline struct cursor record_body(const struct record *record)
{
    struct cursor cursor = cursor_over(record->bytes, record->size);
    cursor_take(&cursor, sizeof(struct perf_event_header));
    return cursor;
}

// Appends a header. Returns where the record starts, for record_end().
static inline size_t record_begin(GByteArray *bytes, uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {.type = type, .misc = misc};
    bytes_put(bytes, &header, sizeof header);
    return bytes->len - sizeof header;
}

static inline void record_end(GByteArray *bytes, size_t start)
{
    g_assert(bytes->len - start <= UINT16_MAX);
    uint16_t size = bytes->len - start;
    memcpy(bytes->data + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

// A file, a pipe or the kernel's rings. Records come in any order, with FINISHED_ROUND between
// passes over the rings: nothing after one is older than anything before the one before it.
struct source {
    struct recording *recording;
    // Waits for a record, which lives until the next call unless its block is held.
    // At the end, `record->bytes` is NULL.
    struct error *(*next)(struct source *source, struct record *record);
    // NULL for a recording. Otherwise rounds come at the pace of the clock, and each should be
    // passed on as soon as it can be.
    struct live_target *live;
    struct live_target *dumps;     // knows generated code from jitdump files; or NULL
    struct mapping_oracle *oracle; // or NULL
    struct stack_source *stacks;   // or NULL
    // For a file, else NULL. Shows all records, identified and in the file's order, without
    // disturbing `next`. Any thread may call it.
    void (*survey)(const struct source *source,
                   void (*take)(void *context, const struct record *record), void *context);
    bool ends_with_losses; // the file's last record is perf's count of all that its rings lost
};
