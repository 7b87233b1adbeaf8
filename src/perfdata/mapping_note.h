// SPDX-License-Identifier: GPL-3.0-or-later
// NOTE_MAPPINGS: what the recorder knows of the mappings, where the kernel's records fall short.
#pragma once

#include "perfdata/record.h"

// The values are part of the file format.
enum mapping_news {
    MAPPINGS_GAP_OPENS = 1,  // from now on, records of any process may be missing
    MAPPINGS_GAP_CLOSES = 2, // from now on, none is
    MAPPINGS_UNKNOWN = 3,    // other code has been moved into this range of a process, or soon will
    MAPPINGS_LISTED = 4,     // the records that follow give all that this process has
};

struct mapping_note {
    uint32_t news;
    int32_t pid;
    uint64_t start, end;
};

// False if the record is no such note.
bool mapping_note_parse(const struct record *record, struct mapping_note *contents);
void mapping_note_append(GByteArray *stream, uint64_t time, struct mapping_note contents);
