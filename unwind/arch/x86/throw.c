// SPDX-License-Identifier: LGPL-3.0-or-later
// How far an x86 function has got with entering an exception's handler.
#include "operands.h"
#include "x86.h"

enum {
    MAX_INSTRUCTIONS = 64,
    MAX_BRANCHES = 6,
};

// The jump to the handler takes its stack pointer from cx. The overwriting is done by the last call
// but one before that; the last is a hook for debuggers.
static bool leads_to_handler(const struct code *code, uint64_t address, bool has_called,
                             unsigned branches)
{
    struct instruction next;
    for (unsigned i = 0; i < MAX_INSTRUCTIONS && code_decode(code, address, &next); i++) {
        ZydisInstructionCategory category = next.info.meta.category;
        uint64_t target;
        if (is_move(&next, ZYDIS_REGISTER_RSP, ZYDIS_REGISTER_RCX))
            return true;
        if (category == ZYDIS_CATEGORY_CALL && has_called)
            return false;
        has_called |= category == ZYDIS_CATEGORY_CALL;
        if (category != ZYDIS_CATEGORY_CALL && instruction_target(&next, &target) &&
            branches < MAX_BRANCHES && leads_to_handler(code, target, has_called, ++branches))
            return true;
        if (!instruction_falls_through(&next))
            break;
        address = next.end;
    }
    return false;
}

enum throw_stage x86_throw_stage(const struct code *code, uint64_t address, const struct rule *rule)
{
    // Only such a function saves ax and dx, which carry the exception, and not cx.
    const struct location *saved = rule->registers;
    if (rule->kind != RULE_CALL || saved[0].kind != LOCATION_MEMORY ||
        (saved[1].kind == LOCATION_MEMORY) == (saved[2].kind == LOCATION_MEMORY))
        return THROW_NONE;
    if (leads_to_handler(code, address, true, 0))
        return THROW_JUMPING;
    return leads_to_handler(code, address, false, 0) ? THROW_OVERWRITING : THROW_NONE;
}
