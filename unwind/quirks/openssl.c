// SPDX-License-Identifier: LGPL-3.0-or-later
// OpenSSL's SHA-2 keeps its first stack pointer in the red zone, which is not copied, and once more
// in its frame. That word is known by what it points at: the return address of a call that leads
// here.
#include "quirk.h"

#include "unwind/dwarf_codes.h"
#include "unwind/frame/step.h"

enum {
    SEARCHED_WORDS = 512
};

static bool is_kept_in_red_zone(const struct arch *arch, const struct location *cfa)
{
    const uint8_t minus_8 = 0x78;
    const uint8_t expression[] = {DW_OP_breg0 + arch->sp, minus_8, DW_OP_deref, DW_OP_plus_uconst,
                                  8};
    return cfa->kind == LOCATION_EXPRESSION && cfa->expression_size == sizeof expression &&
           memcmp(cfa->expression, expression, sizeof expression) == 0;
}

static bool find_first_stack_pointer(const struct dead_end *end, struct frame_state *caller)
{
    const struct arch *arch = end->frame->arch;
    if (!is_kept_in_red_zone(arch, &end->rule.cfa))
        return false;
    struct rule rule = end->rule;
    rule.cfa = location_memory(arch->sp, 0);
    rule.cfa.addend = arch->word_size;
    rule.method = UNSPOOL_METHOD_ANALYSIS;
    uint32_t changed = rule_changed_registers(&rule);
    for (; rule.cfa.offset < SEARCHED_WORDS * arch->word_size; rule.cfa.offset += arch->word_size) {
        if (frame_step(caller, &rule, changed) == STOP_NONE &&
            dead_end_can_be_called_by(end, caller->pc))
            return true;
        *caller = *end->frame;
    }
    return false;
}

const struct quirk quirk_openssl = {
    .rescue = find_first_stack_pointer,
    .rescues = UNSPOOL_STOP_RED_ZONE,
};
