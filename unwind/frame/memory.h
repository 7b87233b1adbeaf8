// SPDX-License-Identifier: LGPL-3.0-or-later
// The copies of a process's memory that a sample has. Only the fast path and the prefetch look at
// their bytes by other means than these.
#pragma once

#include "unwind/region.h"
#include "unwind/rule.h"

enum {
    LARGEST_FRAME = 8 << 20 // the usual limit of a whole stack
};

struct sample_memory {
    struct region stack; // the piece that the walk is on
    const struct unspool_piece *pieces;
    size_t piece_count;
    size_t first_ahead; // the pieces of stack before this one have been left
    uint64_t highest_address;
    bool stack_hit_limit;
};

// Cuts a copy short so that none of its addresses wraps around.
static inline struct region memory_region(uint64_t highest_address, const void *bytes,
                                          uint64_t address, uint64_t size)
{
    uint64_t room = address < highest_address ? highest_address - address : 0;
    return (struct region){bytes, address, size < room ? size : room};
}

// The piece of that kind which holds `address`, or an empty region. Of several pieces of code, it
// is the one that reaches furthest.
struct region memory_find(const struct sample_memory *memory, enum unspool_piece_kind kind,
                          uint64_t address);

// Reads `size` bytes of stack, at most 8, which may lie in several pieces. Returns STOP_NONE, or
// why they are not there.
enum unspool_stop memory_read(const struct sample_memory *memory, uint64_t address, size_t size,
                              uint64_t *value);

// Whether a stack pointer belongs to the piece that the walk is on. It may lie just past the end.
bool memory_is_on_stack(const struct sample_memory *memory, uint64_t sp);
// Moves on to the piece that `sp` belongs to, if that is one ahead. There is no way back.
bool memory_change_stack(struct sample_memory *memory, uint64_t sp);
