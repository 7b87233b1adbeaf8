// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/stack_notes.h"

#include "perfdata/note.h"

bool stack_note_parse(const struct record *record, struct stack_note *contents)
{
    struct note note;
    if (!note_parse(record, &note) || note.kind != NOTE_USER_STACK)
        return false;
    contents->tid = (int32_t)cursor_u32(&note.payload);
    cursor_u32(&note.payload);
    contents->address = cursor_u64(&note.payload);
    contents->bytes = note.payload;
    return !note.payload.failed;
}

uint8_t *stack_note_reserve(GByteArray *stream, uint64_t time, int32_t tid, uint64_t address,
                            size_t size)
{
    const struct {
        int32_t tid, zero;
        uint64_t address;
    } head = {tid, 0, address};
    return mempcpy(note_reserve(stream, NOTE_USER_STACK, time, sizeof head + size), &head,
                   sizeof head);
}

void read_obstacles_append(GByteArray *stream, uint64_t time, uint32_t obstacles)
{
    note_append(stream, NOTE_READ_OBSTACLES, time, &obstacles, sizeof obstacles);
}

uint32_t read_obstacles_of(const struct record *record)
{
    struct note note;
    return record->type == RECORD_NOTE && note_parse(record, &note) &&
                   note.kind == NOTE_READ_OBSTACLES
               ? cursor_u32(&note.payload)
               : 0;
}
