// SPDX-License-Identifier: GPL-3.0-or-later
// NOTE_CODE: some generated code of a process. It holds until another note covers its addresses.
#pragma once

#include "perfdata/record.h"

struct code_note {
    int32_t pid;
    uint64_t address;
    uint64_t doubtful_until;  // samples before this time may have run other code
    uint64_t contested_until; // and these, the code that this replaces
    struct cursor bytes;      // borrowed
};

// False if the record is no such note.
bool code_note_parse(const struct record *record, struct code_note *contents);
void code_note_append(GByteArray *stream, uint64_t time, const struct code_note *contents);
// Moves the notes up to that time from the start of one stream to the end of another.
void code_notes_move(GByteArray *from, uint64_t time, GByteArray *to);
