// SPDX-License-Identifier: GPL-3.0-or-later
// The notes of preempted reads, which go beyond the kernel's copy of a stack.
#pragma once

#include "perfdata/record.h"

enum {
    STACK_NOTE_BYTES_MAX = 56 << 10
};

// NOTE_USER_STACK: u32 tid, u32 zero, u64 address, and the bytes that lay there. A note without
// bytes says that the page there is not resident, or is beyond the stack's mapping.
struct stack_note {
    int32_t tid;
    uint64_t address;
    struct cursor bytes;
};

// False if the record is no such note.
bool stack_note_parse(const struct record *record, struct stack_note *contents);
// Returns the room for the bytes.
uint8_t *stack_note_reserve(GByteArray *stream, uint64_t time, int32_t tid, uint64_t address,
                            size_t size);

// What kept a stack from being read. The values are part of the file format.
enum read_obstacle {
    READ_NO_OBSTACLE = 0,
    READ_TURNED_OFF = 1,
    READ_CHANGES_EVENT = 2, // it would add to what is being counted
    READ_REFUSED = 4,       // the process's memory may not be read
    READ_NO_WITNESS = 8,    // the thread's switches could not be followed
    READ_TOO_COSTLY = 16,
    READ_TOO_LATE = 32, // the thread may have run since the sample
};

// NOTE_READ_OBSTACLES: a u32 with the set of those that were met. A recording has one at most.
void read_obstacles_append(GByteArray *stream, uint64_t time, uint32_t obstacles);
// 0 for any other record.
uint32_t read_obstacles_of(const struct record *record);
