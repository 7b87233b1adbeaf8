// SPDX-License-Identifier: LGPL-3.0-or-later
// How far an aarch64 function has got with entering an exception's handler.
#include "aarch64.h"
#include "instruction.h"

enum {
    MAX_INSTRUCTIONS = 128,
    EPILOGUE_END = 3, // instructions, for which CFI no longer shows what the frame saved
};

// add sp, sp, x4; since gcc 14, x5
static bool moves_to_handlers_frame(uint32_t word)
{
    return (word & 0xfffeffff) == 0x8b2463ff;
}

// cmp, cbz or cbnz of a 32-bit register
static bool tests_status(uint32_t word)
{
    return (word & 0xff80001f) == 0x7100001f || (word & 0xfe000000) == 0x34000000;
}

// The overwriting begins once the last test of a status has passed. The jump to the handler then
// follows a few calls, the last of which are hooks.
static enum throw_stage search(const struct code *code, uint64_t address, unsigned *budget)
{
    bool has_called = false;
    while (*budget > 0) {
        --*budget;
        uint32_t word = fetch(code, address);
        if (moves_to_handlers_frame(word))
            return has_called ? THROW_OVERWRITING : THROW_JUMPING;
        if (tests_status(word) || is_return(word) || is_dead_end(word))
            break;
        has_called |= is_call(word);
        int64_t distance = conditional_distance(word);
        enum throw_stage stage =
            distance > 0 ? search(code, address + distance * INSTRUCTION_SIZE, budget) : THROW_NONE;
        if (stage != THROW_NONE)
            return has_called ? THROW_OVERWRITING : stage;
        address += (int64_t)(is_jump(word) ? signed_field(word, 0, 26) : 1) * INSTRUCTION_SIZE;
    }
    return THROW_NONE;
}

enum throw_stage aarch64_throw_stage(const struct code *code, uint64_t address,
                                     const struct rule *rule)
{
    if (rule->kind != RULE_CALL)
        return THROW_NONE;
    // With signed return addresses, autiasp lies between the move and the jump.
    for (uint64_t back = 1; back <= 2; back++) {
        uint32_t word = fetch(code, address - back * INSTRUCTION_SIZE);
        if (moves_to_handlers_frame(word))
            return THROW_JUMPING;
        if (is_return(word) || is_dead_end(word))
            break;
    }
    // Only such a function saves x0, which carries the exception.
    unsigned budget =
        rule->registers[AARCH64_X0].kind == LOCATION_MEMORY ? MAX_INSTRUCTIONS : EPILOGUE_END;
    return search(code, address, &budget);
}
