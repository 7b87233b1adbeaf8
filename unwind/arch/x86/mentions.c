// SPDX-License-Identifier: LGPL-3.0-or-later
// Finds all that may be a jump or a LEA in x86-64 code, by its bytes alone. Unlike xrefs.c, it
// finds too much rather than too little.
#include "decoder.h"
#include "unwind/lanes.h"
#include "x86.h"

enum {
    LONGEST_MENTION = 10,
    BLOCK_SIZE = 64,
    OPCODE_ESCAPE = 0x0f,
    LONG_BRANCHES = 0x80, // sixteen opcodes, after the escape
    SHORT_BRANCHES = 0x70,
    LOOPS = 0xe0,          // four opcodes
    CONSTANT_LOADS = 0xb8, // eight opcodes
    RIP_RELATIVE = 0x05,   // in a ModRM byte
    MODRM_OPERAND = 0xc7,  // its bits that say so
    WIDE_PREFIXES = 0x48,  // two, with and without a later register
};

// A bit for each place at which a mention of the kinds that are sought may start.
static inline unsigned sift(const uint8_t *bytes, bool is_near)
{
    lanes first = lanes_at(bytes), second = lanes_at(bytes + 1);
    lanes jumps = (lanes)((first == OPCODE_JUMP) |
                          ((first == OPCODE_ESCAPE) & ((second & 0xf0) == LONG_BRANCHES)));
    if (is_near)
        return lanes_bits(jumps | (lanes)((first == OPCODE_SHORT_JUMP) | ((first & 0xfc) == LOOPS) |
                                          ((first & 0xf0) == SHORT_BRANCHES)));
    lanes leas = (lanes)((first == OPCODE_LEA) & ((second & MODRM_OPERAND) == RIP_RELATIVE));
    lanes loads = (lanes)(((first & 0xfe) == WIDE_PREFIXES) & ((second & 0xf8) == CONSTANT_LOADS));
    return lanes_bits(jumps | leas | loads);
}

// Which kind comes next is hard to predict, so the common ones take no branch.
static inline bool read_mention(const struct mention_search *search, bool is_near, uint64_t address,
                                const uint8_t *start, struct xref *found)
{
    struct cursor bytes = cursor_over(start, LONGEST_MENTION);
    uint8_t opcode = cursor_u8(&bytes);
    bool is_lea = opcode == OPCODE_LEA, is_wanted = true;
    if ((opcode & 0xfe) == WIDE_PREFIXES) { // the large code model counts from the GOT
        cursor_u8(&bytes);
        *found = (struct xref){address, search->got + cursor_u64(&bytes), XREF_ADDRESS};
    } else if (is_near && opcode != OPCODE_JUMP && opcode != OPCODE_ESCAPE) {
        *found = (struct xref){address, address + 2 + (int8_t)cursor_u8(&bytes), XREF_JUMP};
    } else {
        unsigned opcode_size = 1 + (opcode != OPCODE_JUMP);
        struct cursor operand = cursor_over(start + opcode_size, sizeof(int32_t));
        int64_t distance = (int32_t)cursor_u32(&operand);
        *found = (struct xref){address, address + opcode_size + sizeof(int32_t) + distance,
                               XREF_JUMP + is_lea * (XREF_ADDRESS - XREF_JUMP)};
        is_wanted = is_near | is_lea | ((uint64_t)(distance + NEAR_JUMP) > 2 * (uint64_t)NEAR_JUMP);
    }
    return is_wanted & (found->to - search->to_start < search->to_end - search->to_start);
}

static inline __attribute__((always_inline)) void
find_mentions(const struct code *code, const struct mention_search *search, bool is_near)
{
    uint8_t last[BLOCK_SIZE + LONGEST_MENTION];
    struct xref found[4 * BLOCK_SIZE];
    size_t count = 0;
    for (size_t offset = 0, size = cursor_left(&code->bytes); offset < size; offset += BLOCK_SIZE) {
        const uint8_t *block = code->bytes.at + offset;
        if (size - offset < sizeof last)
            block = memcpy(memset(last, 0, sizeof last), block, size - offset);
        uint64_t places = 0;
#pragma GCC unroll 4
        for (unsigned first = 0; first < BLOCK_SIZE; first += LANE_COUNT)
            places |= (uint64_t)sift(block + first, is_near) << first;
        for (; places; places &= places - 1) {
            unsigned place = __builtin_ctzll(places);
            count += read_mention(search, is_near, code->address + offset + place, block + place,
                                  &found[count]);
        }
        if (count <= sizeof found / sizeof *found - BLOCK_SIZE && size - offset > BLOCK_SIZE)
            continue;
        for (size_t i = 0; i < count; i++)
            search->visit(search->context, found[i]);
        count = 0;
    }
}

void x86_64_find_mentions(const struct code *code, const struct mention_search *search)
{
    if (search->is_near)
        find_mentions(code, search, true);
    else
        find_mentions(code, search, false);
}
