// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/note.h"

static const char magic[8] = "UNSPOOL";

bool note_parse(const struct record *record, struct note *note)
{
    struct cursor body = record_body(record);
    const uint8_t *start = cursor_take(&body, sizeof magic);
    if (record->type != RECORD_NOTE || !start || memcmp(start, magic, sizeof magic) != 0)
        return false;
    note->kind = cursor_u32(&body);
    uint32_t size = cursor_u32(&body);
    note->time = cursor_u64(&body);
    note->payload = cursor_split(&body, size);
    return !body.failed;
}

uint8_t *note_reserve(GByteArray *stream, enum note_kind kind, uint64_t time, size_t size)
{
    g_assert(size <= NOTE_PAYLOAD_MAX);
    struct {
        struct perf_event_header header;
        char magic[sizeof magic];
        uint32_t kind, size;
        uint64_t time;
    } head = {.header.type = RECORD_NOTE, .kind = kind, .size = size, .time = time};
    size_t padding = -size % 8;
    memcpy(head.magic, magic, sizeof magic);
    head.header.size = sizeof head + size + padding;
    size_t start = stream->len;
    g_byte_array_set_size(stream, start + head.header.size);
    uint8_t *payload = mempcpy(stream->data + start, &head, sizeof head);
    memset(payload + size, 0, padding);
    return payload;
}

void note_append(GByteArray *stream, enum note_kind kind, uint64_t time, const void *payload,
                 size_t size)
{
    uint8_t *room = note_reserve(stream, kind, time, size);
    if (size)
        memcpy(room, payload, size);
}
