// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/mapping_note.h"

#include "perfdata/note.h"

bool mapping_note_parse(const struct record *record, struct mapping_note *contents)
{
    struct note note;
    if (!note_parse(record, &note) || note.kind != NOTE_MAPPINGS)
        return false;
    cursor_copy(&note.payload, contents, sizeof *contents);
    return !note.payload.failed;
}

void mapping_note_append(GByteArray *stream, uint64_t time, struct mapping_note contents)
{
    note_append(stream, NOTE_MAPPINGS, time, &contents, sizeof contents);
}
