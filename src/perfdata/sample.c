// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/sample.h"

enum {
    FORMAT_LOST = 1 << 4,
    BRANCH_HW_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
};

static inline uint64_t word_if(struct cursor *cursor, uint64_t is_present)
{
    return is_present ? cursor_u64(cursor) : 0;
}

struct counter_reader counter_reader_start(struct cursor cursor, uint64_t read_format)
{
    struct counter_reader reader = {.cursor = cursor, .format = read_format, .left = 1};
    if (read_format & PERF_FORMAT_GROUP) {
        reader.left = cursor_u64(&reader.cursor);
        reader.time_enabled = word_if(&reader.cursor, read_format & PERF_FORMAT_TOTAL_TIME_ENABLED);
        reader.time_running = word_if(&reader.cursor, read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    }
    return reader;
}

bool counter_reader_next(struct counter_reader *reader, struct counter *counter)
{
    if (!reader->left)
        return false;
    reader->left--;
    struct cursor *cursor = &reader->cursor;
    counter->value = cursor_u64(cursor);
    if (!(reader->format & PERF_FORMAT_GROUP)) {
        reader->time_enabled = word_if(cursor, reader->format & PERF_FORMAT_TOTAL_TIME_ENABLED);
        reader->time_running = word_if(cursor, reader->format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    }
    counter->time_enabled = reader->time_enabled;
    counter->time_running = reader->time_running;
    counter->id = word_if(cursor, reader->format & PERF_FORMAT_ID);
    word_if(cursor, reader->format & FORMAT_LOST);
    return !cursor->failed;
}

static struct cursor split_counters(struct cursor *body, uint64_t read_format)
{
    struct counter_reader reader = counter_reader_start(*body, read_format);
    for (struct counter counter; counter_reader_next(&reader, &counter);)
        continue;
    return cursor_split(body, reader.cursor.failed ? UINT64_MAX
                                                   : (uint64_t)(reader.cursor.at - body->at));
}

static struct cursor split_words(struct cursor *body, uint64_t count)
{
    return cursor_split(body, count <= UINT16_MAX ? count * 8 : UINT64_MAX);
}

static struct cursor split_branches(struct cursor *body, uint64_t branch_type)
{
    uint64_t count = cursor_u64(body);
    word_if(body, branch_type & BRANCH_HW_INDEX);
    struct cursor entries =
        cursor_split(body, count <= UINT16_MAX ? count * BRANCH_ENTRY_SIZE : UINT64_MAX);
    split_words(body, branch_type & BRANCH_COUNTERS ? count : 0);
    return entries;
}

struct cursor sample_branches(const struct record *record, const struct sample *sample)
{
    struct cursor field =
        cursor_slice(cursor_over(record->bytes, record->size), sample->branches_offset,
                     sample->registers_offset - sample->branches_offset);
    return split_branches(&field, record->event->attr.branch_sample_type);
}

static void parse_fixed_fields(struct cursor *body, const struct record *record,
                               struct sample *sample)
{
    const struct perf_event_attr *attr = &record->event->attr;
    uint64_t type = attr->sample_type;
    sample->id = word_if(body, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = word_if(body, type & PERF_SAMPLE_IP);
    sample->pid = type & PERF_SAMPLE_TID ? (int32_t)cursor_u32(body) : -1;
    sample->tid = type & PERF_SAMPLE_TID ? (int32_t)cursor_u32(body) : -1;
    sample->time_offset = body->at - record->bytes;
    sample->time = word_if(body, type & PERF_SAMPLE_TIME);
    sample->address = word_if(body, type & PERF_SAMPLE_ADDR);
    if (type & PERF_SAMPLE_ID)
        sample->id = cursor_u64(body);
    word_if(body, type & PERF_SAMPLE_STREAM_ID);
    sample->cpu = type & PERF_SAMPLE_CPU ? (uint32_t)cursor_u64(body) : UINT32_MAX;
    sample->period_offset = body->at - record->bytes;
    sample->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(body) : attr->sample_period;
}

// Also passes the fields between the stack and this one.
static struct cursor split_interrupt_registers(struct cursor *body,
                                               const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_type;
    word_if(body, type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
    word_if(body, type & PERF_SAMPLE_DATA_SRC);
    word_if(body, type & PERF_SAMPLE_TRANSACTION);
    const uint8_t *start = body->at;
    if (word_if(body, type & PERF_SAMPLE_REGS_INTR))
        split_words(body, __builtin_popcountll(attr->sample_regs_intr));
    return cursor_over(start, body->at - start);
}

struct cursor sample_interrupt_registers(const struct record *record, const struct sample *sample)
{
    struct cursor rest = cursor_over(record->bytes, record->size);
    cursor_take(&rest, sample->after_stack_offset);
    return split_interrupt_registers(&rest, &record->event->attr);
}

static void skip_late_fields(struct cursor *body, const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_type;
    split_interrupt_registers(body, attr);
    word_if(body, type & PERF_SAMPLE_PHYS_ADDR);
    word_if(body, type & PERF_SAMPLE_CGROUP);
    word_if(body, type & PERF_SAMPLE_DATA_PAGE_SIZE);
    word_if(body, type & PERF_SAMPLE_CODE_PAGE_SIZE);
    cursor_take(body, word_if(body, type & PERF_SAMPLE_AUX));
}

// In one piece, the cursor stays in registers.
__attribute__((flatten)) bool sample_parse(const struct record *record, struct sample *sample)
{
    const struct perf_event_attr *attr = &record->event->attr;
    uint64_t type = attr->sample_type;
    struct cursor body = record_body(record);
    const struct cursor none = {0};

    parse_fixed_fields(&body, record, sample);
    sample->counters = type & PERF_SAMPLE_READ ? split_counters(&body, attr->read_format) : none;
    sample->callchain_offset = body.at - record->bytes;
    sample->callchain = split_words(&body, word_if(&body, type & PERF_SAMPLE_CALLCHAIN));
    sample->raw_offset = body.at - record->bytes;
    sample->raw = type & PERF_SAMPLE_RAW ? cursor_split(&body, cursor_u32(&body)) : none;
    sample->branches_offset = body.at - record->bytes;
    if (type & PERF_SAMPLE_BRANCH_STACK)
        split_branches(&body, attr->branch_sample_type);

    sample->registers_offset = body.at - record->bytes;
    sample->register_abi = word_if(&body, type & PERF_SAMPLE_REGS_USER);
    sample->registers = sample->register_abi
                            ? split_words(&body, __builtin_popcountll(attr->sample_regs_user))
                            : none;

    sample->stack_offset = body.at - record->bytes;
    sample->stack_capacity = word_if(&body, type & PERF_SAMPLE_STACK_USER);
    struct cursor room = cursor_split(&body, sample->stack_capacity);
    sample->stack = cursor_split(&room, word_if(&body, sample->stack_capacity));
    sample->after_stack_offset = body.at - record->bytes;

    skip_late_fields(&body, attr);
    sample->trailer = body;
    return !body.failed && !room.failed;
}
