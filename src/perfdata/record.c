// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/record.h"

#include "perfdata/note.h"

// The fields that precede a given one in a sample, and that follow it in the tail of other records.
enum {
    BEFORE_TID = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP,
    BEFORE_TIME = BEFORE_TID | PERF_SAMPLE_TID,
    BEFORE_ID = BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
    BEFORE_CPU = BEFORE_ID | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID,
    AFTER_ID = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
    AFTER_TIME = AFTER_ID | PERF_SAMPLE_ID,
    AFTER_TID = AFTER_TIME | PERF_SAMPLE_TIME,
};

struct array_block {
    struct block block;
    GByteArray *array;
};

static void destroy_array_block(struct block *block)
{
    g_byte_array_unref(((struct array_block *)block)->array);
    g_free(block);
}

struct block *block_of_array(GByteArray *array)
{
    struct array_block block = {{1, destroy_array_block}, array};
    return g_memdup2(&block, sizeof block);
}

bool record_parse(struct cursor *cursor, struct block *block, struct record *record)
{
    struct cursor header = *cursor;
    *record = (struct record){.block = block};
    record->type = cursor_u32(&header);
    record->misc = cursor_u16(&header);
    record->size = cursor_u16(&header);
    if (record->size < sizeof(struct perf_event_header) || record->size > cursor_left(cursor))
        return false;
    record->bytes = cursor_take(cursor, record->size);
    return true;
}

// Reads one of the words that identify a record, or 0 if the record is too short.
static uint64_t read_identity(const struct record *record, uint32_t before, uint32_t after)
{
    struct cursor body = record_body(record);
    if (record->type == PERF_RECORD_SAMPLE)
        cursor_take_array(&body, __builtin_popcount(before), 8);
    else
        cursor_take(&body, cursor_left(&body) - 8 * (1 + __builtin_popcount(after)));
    return cursor_u64(&body);
}

static bool has_field(const struct record *record, const struct event *event, uint64_t field)
{
    return (event->attr.sample_type & field) &&
           (record->type == PERF_RECORD_SAMPLE || event->attr.sample_id_all);
}

// perf sees to it that all events keep their id in one place, so the first tells where.
static const struct event *find_event(const struct record *record,
                                      const struct recording *recording)
{
    const struct event *first = recording->events.items[0];
    if (recording->events.count == 1)
        return first;
    uint64_t id = 0, type = first->attr.sample_type;
    if (has_field(record, first, PERF_SAMPLE_IDENTIFIER))
        id = read_identity(record, 0, 0);
    else if (has_field(record, first, PERF_SAMPLE_ID))
        id = read_identity(record, type & BEFORE_ID, type & AFTER_ID);
    // Records that perf made up have id 0.
    return id ? recording_find_event(recording, id) : first;
}

void record_identify(struct record *record, const struct recording *recording)
{
    struct note note;
    record->event = NULL;
    record->time = 0;
    if (record->type >= RECORD_HEADER_ATTR || !recording->events.count) {
        if (note_parse(record, &note))
            record->time = note.time;
        return;
    }
    const struct event *event = record->event = find_event(record, recording);
    if (event && has_field(record, event, PERF_SAMPLE_TIME)) {
        uint64_t type = event->attr.sample_type;
        uint64_t time = read_identity(record, type & BEFORE_TIME, type & AFTER_TIME);
        record->time = time == UINT64_MAX ? 0 : time;
    }
}

struct thread_ids record_thread(const struct record *record)
{
    if (!record->event || !has_field(record, record->event, PERF_SAMPLE_TID))
        return (struct thread_ids){-1, -1};
    uint64_t type = record->event->attr.sample_type;
    uint64_t both = read_identity(record, type & BEFORE_TID, type & AFTER_TID);
    return (struct thread_ids){(int32_t)both, (int32_t)(both >> 32)};
}

uint32_t record_cpu(const struct record *record)
{
    if (!record->event || !has_field(record, record->event, PERF_SAMPLE_CPU))
        return UINT32_MAX;
    uint64_t type = record->event->attr.sample_type;
    return (uint32_t)read_identity(record, type & BEFORE_CPU, type & PERF_SAMPLE_IDENTIFIER);
}
