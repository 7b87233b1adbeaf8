// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/reader.h"

#include "base/diag.h"
#include "perfdata/header.h"
#include "perfdata/inflater.h"
#include "perfdata/limits.h"
#include "perfdata/metadata.h"
#include "perfdata/note.h"
#include "perfdata/sideband.h"

#include <inttypes.h>

enum {
    PREFETCH_DISTANCE = 16, // records
    IDENTITY_BYTES = 40,    // the header, and the fields up to the time
};

struct reader {
    struct source source;
    char *path, *name;
    struct input input;
    struct header header;
    struct inflater inflater;
    // The records that reader_open() went through, to be given out first.
    VEC(struct record) preamble;
    size_t preamble_given;
    struct losses losses;
    bool saw_end_note, has_ended;
    bool is_survey; // another reader gives the warnings
};

// Damage ends the records, and costs only those after it.
static struct error *end_records(struct reader *reader, struct record *record, struct error *damage)
{
    reader->has_ended = true;
    record->bytes = NULL;
    if (reader->is_survey || (damage && !reader->source.recording->events.count))
        return damage;
    if (damage) {
        diag_warn("%s: %s, at byte %" PRIu64 "; only what comes before is shown", reader->name,
                  damage->message, input_offset(&reader->input));
        error_free(damage);
        return NULL;
    }
    if (reader->header.was_killed || cursor_left(&reader->inflater.buffer.unread) ||
        (reader->source.recording->is_ours && !reader->saw_end_note))
        diag_warn("%s was cut short before its recorder finished; the last samples may be missing",
                  reader->name);
    if (reader->losses.by_event > reader->losses.in_rings && !reader->source.ends_with_losses &&
        !reader->source.recording->is_ours)
        diag_warn("%s tells of some lost records only at its end, too late to mark the stacks that "
                  "they put in doubt",
                  reader->name);
    if (reader->input.is_file)
        return NULL;
    return header_read_features(&reader->input, reader->source.recording, &reader->header);
}

// Two kinds of record are followed by a payload that their size does not cover. Passing it may
// release the record, so the caller must move on to the next.
static struct error *pass_payload(struct reader *reader, const struct record *record)
{
    struct cursor body = record_body(record);
    if (record->type == RECORD_AUXTRACE)
        return input_skip(&reader->input, cursor_u64(&body));
    uint32_t size = cursor_u32(&body);
    if (size > LIMIT_HEADER_BYTES)
        return input_skip(&reader->input, size);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    TRY(input_read(&reader->input, size, bytes));
    metadata_apply_feature(reader->source.recording, FEATURE_TRACING_DATA,
                           cursor_over(bytes->data, bytes->len));
    return NULL;
}

// Each header tells where the next is, which would make every one a cache miss in turn. But samples
// with stack copies tend to be of one size.
static void prefetch_header(const struct cursor *unread, size_t record_size)
{
    size_t distance = PREFETCH_DISTANCE * record_size;
    __builtin_prefetch(unread->at);
    if (cursor_left(unread) > distance + IDENTITY_BYTES) {
        __builtin_prefetch(unread->at + distance);
        __builtin_prefetch(unread->at + distance + IDENTITY_BYTES - 1);
    }
}

static struct error *next_outer(struct reader *reader, struct record *record)
{
    struct input *input = &reader->input;
    struct buffer *buffer = &input->buffer;
    uint64_t offset = input_offset(input), data_end = reader->header.data_end;
    if (offset >= data_end)
        return end_records(reader, record, NULL);

    while (!record_parse(&buffer->unread, buffer->block, record)) {
        size_t had = cursor_left(&buffer->unread);
        size_t wanted = MAX(record->size, sizeof(struct perf_event_header));
        if (had >= wanted)
            return end_records(reader, record, error_new("a record has an impossible size"));
        TRY(input_fill(input, wanted));
        if (cursor_left(&buffer->unread) == had) {
            bool is_clean_end = !had && data_end == UINT64_MAX;
            return end_records(reader, record, is_clean_end ? NULL : error_new("it is cut short"));
        }
    }
    if (record->size > data_end - offset)
        return end_records(reader, record, error_new("a record runs past the end of the data"));
    prefetch_header(&buffer->unread, record->size);
    return NULL;
}

static struct error *next_plain(struct reader *reader, struct record *record)
{
    record->bytes = NULL;
    while (!reader->has_ended) {
        if (reader->inflater.stream) {
            struct error *damage = inflater_next(&reader->inflater, record);
            if (damage)
                return end_records(reader, record, damage);
            if (record->bytes)
                return NULL;
        }
        TRY(next_outer(reader, record));
        if (!record->bytes)
            return NULL;
        if (record->type == RECORD_AUXTRACE || record->type == RECORD_TRACING_DATA)
            TRY(pass_payload(reader, record));
        else if (record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2)
            inflater_feed(&reader->inflater, record);
        else
            return NULL;
    }
    return NULL;
}

static struct error *read_record(struct reader *reader, struct record *record)
{
    TRY(next_plain(reader, record));
    if (record->bytes &&
        (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)) {
        record_identify(record, reader->source.recording);
        ring_losses_observe(&reader->losses, record);
    }
    if (!record->bytes || record->type < RECORD_HEADER_ATTR)
        return NULL;
    struct note note;
    if (note_parse(record, &note) && note.kind == NOTE_END)
        reader->saw_end_note = true;
    return metadata_apply_record(reader->source.recording, record);
}

static struct error *reader_next(struct source *source, struct record *record)
{
    struct reader *reader = (struct reader *)source;
    if (reader->preamble_given < reader->preamble.count) {
        *record = reader->preamble.items[reader->preamble_given++];
        return NULL;
    }
    struct error *error = read_record(reader, record);
    return error ? error_wrap(error, "cannot read %s", reader->name) : NULL;
}

// In a pipe, and in our own files, records at the start stand in for parts of the header.
static struct error *read_preamble(struct reader *reader)
{
    enum {
        ENOUGH = 1 << 16
    };
    struct record record;
    do {
        TRY(read_record(reader, &record));
        if (!record.bytes)
            break;
        block_hold(record.block);
        vec_push(&reader->preamble, record);
    } while (record.type >= RECORD_HEADER_ATTR && record.type != RECORD_FINISHED_ROUND &&
             reader->preamble.count < ENOUGH);
    if (!reader->source.recording->events.count)
        return error_new("it describes no event; record it again");
    return NULL;
}

static struct error *open_reader(const char *path, unsigned threads, bool is_survey,
                                 struct reader **result)
{
    OWNED(reader) *reader = g_new0(struct reader, 1);
    reader->is_survey = is_survey;
    reader->path = g_strdup(path);
    reader->name = g_strdup(g_str_equal(path, "-") ? "standard input" : path);
    reader->source = (struct source){.recording = recording_new(), .next = reader_next};
    struct error *error = input_open(&reader->input, path, threads)
                              ?: header_read(&reader->input, reader->source.recording, &reader->header)
                              ?: read_preamble(reader);
    if (error)
        return error_wrap(error, "cannot read %s", reader->name);
    reader->source.recording->is_piped = !reader->input.is_file;
    *result = g_steal_pointer(&reader);
    return NULL;
}

static void survey(const struct source *source,
                   void (*take)(void *context, const struct record *record), void *context)
{
    OWNED(reader) *reader = NULL;
    struct error *error = open_reader(((const struct reader *)source)->path, 1, true, &reader);
    struct record record;
    while (reader && !(error = reader_next(&reader->source, &record)) && record.bytes) {
        record_identify(&record, reader->source.recording);
        take(context, &record);
    }
    if (error)
        error_free(error);
}

// Records cannot be read backward, but this one has only a few possible sizes.
static bool ends_with_losses(const struct reader *reader)
{
    enum {
        SIZE_MIN = 16,
        SIZE_MAX_WITH_IDS = 64,
    };
    uint8_t tail[SIZE_MAX_WITH_IDS];
    uint64_t end = MIN(reader->header.data_end, reader->input.file_size);
    if (end < sizeof tail ||
        pread(reader->input.fd, tail, sizeof tail, end - sizeof tail) != sizeof tail)
        return false;
    for (size_t size = SIZE_MIN; size <= sizeof tail; size += 8) {
        struct cursor last = cursor_over(tail + sizeof tail - size, size);
        struct record record;
        if (record_parse(&last, NULL, &record) && record.type == PERF_RECORD_LOST_SAMPLES &&
            record.size == size)
            return true;
    }
    return false;
}

struct error *reader_open(const char *path, unsigned threads, struct reader **result)
{
    TRY(open_reader(path, threads, false, result));
    if ((*result)->input.is_file) {
        (*result)->source.survey = survey;
        (*result)->source.ends_with_losses = ends_with_losses(*result);
    }
    return NULL;
}

void reader_free(struct reader *reader)
{
    VEC_FOREACH(record, &reader->preamble)
        block_release(record->block);
    vec_free(&reader->preamble);
    inflater_clear(&reader->inflater);
    input_close(&reader->input);
    recording_free(reader->source.recording);
    g_free(reader->name);
    g_free(reader->path);
    g_free(reader);
}

struct source *reader_source(struct reader *reader)
{
    return &reader->source;
}

double reader_progress(const struct reader *reader)
{
    const struct input *input = &reader->input;
    return input->is_file ? (double)input_offset(input) / (double)input->file_size : -1;
}
