// SPDX-License-Identifier: LGPL-3.0-or-later
// What a few aarch64 instructions show at the edges of a function that keeps a frame pointer.
#include "aarch64.h"
#include "instruction.h"

enum {
    MAX_INSTRUCTIONS = 64, // on one way
    MAX_BRANCHES = 6,
    LONGEST_FUNCTION = 1 << 18,
};

static bool is_pair(uint32_t word)
{
    return (word & 0xfe000000) == 0xa8000000; // ldp, stp, of 64-bit integers
}

static bool is_single(uint32_t word)
{
    return (word & 0xfe800000) == 0xf8000000; // ldr, str, ldur, stur, of a 64-bit integer
}

static bool transfers(uint32_t word, unsigned number)
{
    return ((is_pair(word) || is_single(word)) && field(word, 0, 5) == number) ||
           (is_pair(word) && field(word, 10, 5) == number);
}

static bool is_load(uint32_t word)
{
    return field(word, 22, 1);
}

// How far above the base register a store has put its first word, once it is done.
static int32_t place_of_store(uint32_t word)
{
    if (is_pair(word))
        return field(word, 23, 1) ? 0 : signed_field(word, 15, 7) * 8;
    if (field(word, 24, 1))
        return (int32_t)field(word, 10, 12) * 8;
    return field(word, 10, 1) ? 0 : signed_field(word, 12, 9);
}

// add or sub x29, sp, #PLACE
static bool points_fp_at_stack(uint32_t word, int32_t *place)
{
    *place = (int32_t)field(word, 10, 12) * (field(word, 30, 1) ? -1 : 1);
    return (word & 0xbfc003ff) == 0x910003fd;
}

static bool is_arithmetic(uint32_t word)
{
    return (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
}

static bool uses_fp(uint32_t word)
{
    bool is_access = (word & 0x0a000000) == 0x08000000 && (word & 0x3b000000) != 0x18000000;
    bool is_sum = (word & 0x1f800000) == 0x11000000;
    return (is_access || is_sum) && field(word, 5, 5) == AARCH64_FP;
}

// Outside the frame, the link register is live: it is about to be saved, or to be returned to.
static enum frame_side follow(const struct code *code, uint64_t address, unsigned *branches)
{
    for (unsigned i = 0; i < MAX_INSTRUCTIONS; i++) {
        uint32_t word = fetch(code, address);
        int32_t place, distance = conditional_distance(word);
        bool is_on_stack = field(word, 5, 5) == AARCH64_SP;
        if (is_return(word) || points_fp_at_stack(word, &place) ||
            (transfers(word, AARCH64_LR) && !is_load(word) && is_on_stack))
            return SIDE_OUTSIDE;
        if (is_call(word) || uses_fp(word) || (transfers(word, AARCH64_FP) && is_load(word)))
            return SIDE_WITHIN;
        if (is_dead_end(word) || transfers(word, AARCH64_LR) ||
            (is_arithmetic(word) && field(word, 0, 5) - AARCH64_FP < 2))
            break;
        // A branch that is not taken stays on the same side of the edge as one that is.
        if (distance && *branches < MAX_BRANCHES) {
            ++*branches;
            enum frame_side side = follow(code, address + INSTRUCTION_SIZE, branches);
            if (side != SIDE_UNKNOWN)
                return side;
        } else {
            distance = is_jump(word) ? signed_field(word, 0, 26) : 1;
        }
        address += (int64_t)distance * INSTRUCTION_SIZE;
    }
    return SIDE_UNKNOWN;
}

enum frame_side aarch64_analyse_edge(const struct code *code, uint64_t address,
                                     __attribute__((unused)) bool fp_is_sp, struct rule *rule)
{
    unsigned branches = 0;
    *rule = (struct rule){.method = UNSPOOL_METHOD_ANALYSIS,
                          .cfa = location_value(AARCH64_SP, 0),
                          .return_address = location_value(AARCH64_LR, 0)};
    return follow(code, address, &branches);
}

enum frame_side aarch64_kernel_frame_side(const struct code *code, uint64_t address)
{
    const uint32_t eret = 0xd69f03e0, mov_x9_x30 = 0xaa1e03e9;
    uint32_t word = fetch(code, address);
    int32_t place;
    if (is_return(word) || points_fp_at_stack(word, &place))
        return SIDE_OUTSIDE;
    // The function tracer is called before the prologue.
    if (is_call(word))
        return fetch(code, address - INSTRUCTION_SIZE) == mov_x9_x30 ? SIDE_UNKNOWN : SIDE_WITHIN;
    if (transfers(word, AARCH64_FP) && is_load(word))
        return SIDE_WITHIN;
    return word == eret ? SIDE_LEAVING : SIDE_UNKNOWN;
}

// A function may take its first branches before its prologue, so that can be anywhere.
bool aarch64_sets_frame_pointer(const struct code *code, uint64_t start, uint64_t end)
{
    bool is_saved = false;
    int32_t record = 0, place;
    for (uint64_t address = start; address < end && address - start < LONGEST_FUNCTION;
         address += INSTRUCTION_SIZE) {
        uint32_t word = fetch(code, address);
        if (points_fp_at_stack(word, &place))
            return is_saved && place == record;
        if (transfers(word, AARCH64_FP) && !is_load(word)) {
            is_saved = field(word, 0, 5) == AARCH64_FP &&
                       (!is_pair(word) || field(word, 10, 5) == AARCH64_LR);
            record = place_of_store(word);
        }
    }
    return false;
}
