// SPDX-License-Identifier: LGPL-3.0-or-later
#include "memory.h"

static struct region piece_at(const struct sample_memory *memory, size_t index,
                              enum unspool_piece_kind kind)
{
    const struct unspool_piece *piece = &memory->pieces[index];
    return memory_region(memory->highest_address, piece->bytes, piece->address,
                         piece->kind == kind ? piece->size : 0);
}

struct region memory_find(const struct sample_memory *memory, enum unspool_piece_kind kind,
                          uint64_t address)
{
    bool is_stack = kind == UNSPOOL_PIECE_STACK;
    if (is_stack && region_contains(&memory->stack, address))
        return memory->stack;
    struct region best = {0};
    for (size_t i = is_stack ? memory->first_ahead : 0; i < memory->piece_count; i++) {
        struct region piece = piece_at(memory, i, kind);
        if (!region_contains(&piece, address))
            continue;
        if (is_stack)
            return piece;
        if (piece.address + piece.size > best.address + best.size)
            best = piece;
    }
    return best;
}

static enum unspool_stop explain_absence(const struct sample_memory *memory, uint64_t address)
{
    const uint64_t red_zone = 128;
    if (memory->stack.address - address - 1 < red_zone)
        return UNSPOOL_STOP_RED_ZONE;
    if (address - memory->stack.address > memory->stack.size + LARGEST_FRAME)
        return UNSPOOL_STOP_OTHER_STACK;
    if (!memory->stack_hit_limit || memory_find(memory, UNSPOOL_PIECE_HOLE, address).size)
        return UNSPOOL_STOP_PAGE_NOT_RESIDENT;
    return UNSPOOL_STOP_COPY_TOO_SHORT;
}

static __attribute__((noinline)) enum unspool_stop
read_pieces(const struct sample_memory *memory, uint64_t address, size_t size, uint64_t *value)
{
    uint64_t word = 0;
    *value = 0;
    for (size_t done = 0; done < size;) {
        struct region piece = memory_find(memory, UNSPOOL_PIECE_STACK, address + done);
        if (!piece.size)
            return explain_absence(memory, address);
        struct cursor bytes = region_cursor(&piece, address + done);
        size_t count = size - done < cursor_left(&bytes) ? size - done : cursor_left(&bytes);
        cursor_copy(&bytes, (uint8_t *)&word + done, count);
        done += count;
    }
    *value = word;
    return STOP_NONE;
}

enum unspool_stop memory_read(const struct sample_memory *memory, uint64_t address, size_t size,
                              uint64_t *value)
{
    // Nearly every read is of the piece that the walk is on, with eight bytes to spare.
    struct cursor bytes = region_cursor(&memory->stack, address);
    uint64_t word = cursor_u64(&bytes);
    if (bytes.failed)
        return read_pieces(memory, address, size, value);
    *value = size < sizeof word ? word & ((UINT64_C(1) << 8 * size) - 1) : word;
    return STOP_NONE;
}

static bool reaches(const struct region *piece, uint64_t sp)
{
    return piece->size && sp - piece->address <= piece->size;
}

bool memory_is_on_stack(const struct sample_memory *memory, uint64_t sp)
{
    return reaches(&memory->stack, sp);
}

bool memory_change_stack(struct sample_memory *memory, uint64_t sp)
{
    if (reaches(&memory->stack, sp))
        return false;
    for (size_t i = memory->first_ahead; i < memory->piece_count; i++) {
        struct region piece = piece_at(memory, i, UNSPOOL_PIECE_STACK);
        if (reaches(&piece, sp)) {
            memory->stack = piece;
            memory->first_ahead = i + 1;
            return true;
        }
    }
    return false;
}
