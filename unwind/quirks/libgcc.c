// SPDX-License-Identifier: LGPL-3.0-or-later
// To enter an exception's handler, libgcc overwrites its own saved registers and return address
// with the handler's, then a return address further out, and "returns". Its CFI does not say so.
#include "quirk.h"

#include "unwind/frame/step.h"

static void mend_throw(const struct quirk_site *site, struct rule *rule)
{
    const struct signature *signature = site->match.signature;
    // It cannot throw without tables, and assembly has the same bytes for other ends.
    if (rule_is_inferred(rule))
        return;
    enum throw_stage stage = arch_throw_stage(site->module->arch, site->code, site->pc.value, rule);
    if (stage == THROW_JUMPING ||
        (signature && signature->meaning == SIGNATURE_HANDLER && site->pc.is_interrupted)) {
        rule_set_stop(rule, UNSPOOL_STOP_ENTERING_HANDLER);
    } else if (stage == THROW_OVERWRITING) {
        rule->kind = RULE_UNSAFE;
        rule->stop = UNSPOOL_STOP_ENTERING_HANDLER;
    }
}

// The frame also holds libgcc's description of its caller, in which the CFA is followed by the
// return address as it was.
static bool find_first_return_address(const struct dead_end *end, struct frame_state *caller)
{
    const struct arch *arch = end->frame->arch;
    struct rule rule = end->rule;
    rule.kind = RULE_CALL;
    uint32_t changed = rule_changed_registers(&rule);
    if (frame_step(caller, &rule, changed) != STOP_NONE)
        return false;
    caller->known &= ~changed;
    caller->register_loss = UNSPOOL_STOP_ENTERING_HANDLER;
    caller->method = UNSPOOL_METHOD_ANALYSIS;

    uint64_t cfa = caller->registers[arch->sp], previous = 0;
    for (uint64_t address = end->frame->registers[arch->sp];
         address < cfa && frame_read_word(caller, address, &caller->pc.value) == STOP_NONE;
         address += arch->word_size) {
        if (previous == cfa && dead_end_can_be_called_by(end, caller->pc))
            return true;
        previous = caller->pc.value;
    }
    return false;
}

const struct quirk quirk_libgcc = {
    .mend = mend_throw,
    .rescue = find_first_return_address,
    .rescues = UNSPOOL_STOP_ENTERING_HANDLER,
};
