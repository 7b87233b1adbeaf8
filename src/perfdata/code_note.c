// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/code_note.h"

#include "base/bytes.h"
#include "perfdata/note.h"

bool code_note_parse(const struct record *record, struct code_note *contents)
{
    struct note note;
    if (!note_parse(record, &note) || note.kind != NOTE_CODE)
        return false;
    contents->pid = (int32_t)cursor_u32(&note.payload);
    contents->address = cursor_u64(&note.payload);
    contents->doubtful_until = cursor_u64(&note.payload);
    contents->contested_until = cursor_u64(&note.payload);
    contents->bytes = note.payload;
    return contents->address + cursor_left(&contents->bytes) > contents->address;
}

void code_note_append(GByteArray *stream, uint64_t time, const struct code_note *contents)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    bytes_put_u32(payload, contents->pid);
    bytes_put_u64(payload, contents->address);
    bytes_put_u64(payload, contents->doubtful_until);
    bytes_put_u64(payload, contents->contested_until);
    bytes_put(payload, contents->bytes.at, cursor_left(&contents->bytes));
    note_append(stream, NOTE_CODE, time, payload->data, payload->len);
}

void code_notes_move(GByteArray *from, uint64_t time, GByteArray *to)
{
    struct cursor unread = cursor_over(from->data, from->len);
    struct record record;
    struct note note;
    size_t size = 0;
    while (record_parse(&unread, NULL, &record) && note_parse(&record, &note) && note.time <= time)
        size += record.size;
    bytes_put(to, from->data, size);
    if (size)
        g_byte_array_remove_range(from, 0, size);
}
