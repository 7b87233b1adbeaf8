// SPDX-License-Identifier: GPL-3.0-or-later
// Notes hold what cannot be had later or elsewhere, in the stream, before its first use.
// A note is a RECORD_NOTE: the record header, the magic "UNSPOOL\0", u32 kind, u32 payload size,
// u64 time, the payload, and zeros up to a multiple of 8. A note with time 0 applies at once.
#pragma once

#include "perfdata/record.h"

enum {
    NOTE_FORMAT_VERSION = 1,
    NOTE_PAYLOAD_MAX = 60000,
};

// The values are part of the file format. Strings end in NUL.
enum note_kind {
    NOTE_FORMAT = 1,     // u32 version, string arch, string kernel release; comes first
    NOTE_EVENT_NAME = 2, // u32 event index, string name
    NOTE_END = 3,        // empty; without it the recording was cut short
    NOTE_COUNTS = 4,
    NOTE_VDSO = 5,
    NOTE_KERNEL_SYMBOLS = 6,
    NOTE_FILE = 7,
    NOTE_JIT = 8,
    NOTE_KERNEL_LAYOUT = 9,
    NOTE_KERNEL_STACK = 10, // belongs to the sample that follows it, and has its time
    NOTE_MAPPINGS = 11,
    NOTE_CODE = 12,
    NOTE_USER_STACK = 13, // as NOTE_KERNEL_STACK, but a sample may have many
    NOTE_READ_OBSTACLES = 14,
    NOTE_KERNEL_CHAIN = 15, // as NOTE_KERNEL_STACK, and in its place
};

struct note {
    enum note_kind kind;
    uint64_t time;
    struct cursor payload;
};

// False if the record is not one of our notes.
bool note_parse(const struct record *record, struct note *note);
// Appends a whole record to `stream`, and returns the room for its payload.
uint8_t *note_reserve(GByteArray *stream, enum note_kind kind, uint64_t time, size_t size);
void note_append(GByteArray *stream, enum note_kind kind, uint64_t time, const void *payload,
                 size_t size);
