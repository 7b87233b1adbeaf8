// SPDX-License-Identifier: LGPL-3.0-or-later
#include "step.h"

#include "unwind/frame/expression.h"

uint32_t rule_changed_registers(const struct rule *rule)
{
    uint32_t changed = 0;
    for (unsigned number = 0; number < UNSPOOL_REGISTER_COUNT; number++)
        changed |= (uint32_t)(rule->registers[number].kind != LOCATION_SAME) << number;
    return changed;
}

// `cfa` is NULL while the CFA itself is being found.
static inline enum unspool_stop find_base_plus_offset(const struct frame_state *frame,
                                                      const struct location *location,
                                                      const uint64_t *cfa, uint64_t *value)
{
    uint64_t base = cfa ? *cfa : 0;
    enum unspool_stop stop = STOP_NONE;
    if (location->base != BASE_CFA)
        stop = frame_register(frame, location->base, &base);
    *value = (base + location->offset) & frame->arch->word_mask;
    return stop;
}

static enum unspool_stop evaluate(const struct frame_state *frame, const struct location *location,
                                  const uint64_t *cfa, uint64_t *value)
{
    enum unspool_stop stop;
    switch (location->kind) {
    case LOCATION_VALUE:
        return find_base_plus_offset(frame, location, cfa, value);
    case LOCATION_MEMORY:
        stop = find_base_plus_offset(frame, location, cfa, value);
        if (stop == STOP_NONE)
            stop = frame_read_word(frame, *value, value);
        *value += location->addend;
        return stop;
    case LOCATION_EXPRESSION:
    case LOCATION_AT_EXPRESSION:
        stop = expression_evaluate(cursor_over(location->expression, location->expression_size),
                                   frame, cfa, value);
        if (stop == STOP_NONE && location->kind == LOCATION_AT_EXPRESSION)
            stop = frame_read_word(frame, *value, value);
        return stop;
    default:
        return UNSPOOL_STOP_NO_INFO;
    }
}

// In an epilogue, gcc's CFI goes on naming a register's slot after the register has been popped.
// The slot is then below the stack pointer, where no copy reaches. In a realigned frame it is
// reckoned from the frame pointer, and once that has been popped too, it is nowhere in the frame.
// A register that was saved in the red zone is another matter: it may hold anything.
static bool is_restored_already(const struct frame_state *frame, const struct rule *rule,
                                unsigned number, uint64_t cfa)
{
    const struct location *location = &rule->registers[number];
    uint64_t sp = frame->registers[frame->arch->sp], slot;
    if (!frame->pc.is_interrupted || location->kind != LOCATION_MEMORY ||
        find_base_plus_offset(frame, location, &cfa, &slot) != STOP_NONE)
        return false;
    if (location->base == frame->arch->fp)
        return number == frame->arch->fp && (slot < sp || slot >= cfa);
    return slot < sp && sp <= cfa && cfa - slot <= rule->deepest_frame &&
           !memory_find(&frame->memory, UNSPOOL_PIECE_STACK, slot).size;
}

// Where a frame record can lie anywhere in its frame, only the frame pointer is known after it. If
// the caller keeps one too, its rule says where, and so where its stack pointer is.
static enum unspool_stop recover_stack_pointer(struct frame_state *frame, const struct rule *rule)
{
    const struct arch *arch = frame->arch;
    const struct location *record = &rule->registers[arch->fp];
    if (rule->cfa.kind != LOCATION_VALUE || record->kind != LOCATION_MEMORY ||
        (record->base != BASE_CFA && record->base != arch->sp) || !frame_knows(frame, arch->fp))
        return UNSPOOL_STOP_NO_INFO;
    uint64_t sp = frame->registers[arch->fp] - record->offset;
    frame->registers[arch->sp] = record->base == BASE_CFA ? sp - rule->cfa.offset : sp;
    frame->known |= 1U << arch->sp;
    frame->method = UNSPOOL_METHOD_FRAME_POINTER;
    return STOP_NONE;
}

// Assembly keeps its return address in a spare register across a call, and may need no stack.
static bool spends_register(const struct rule *rule)
{
    const struct location *place = &rule->return_address;
    return rule->method == UNSPOOL_METHOD_ANALYSIS && place->kind == LOCATION_VALUE &&
           place->base < UNSPOOL_REGISTER_COUNT &&
           rule->registers[place->base].kind == LOCATION_UNDEFINED;
}

// A walk ends because the stack pointer rises with every step that does not use up a register which
// held the return address, and because it leaves each piece of stack once and for all.
static enum unspool_stop follow_stack_pointer(struct frame_state *frame, const struct rule *rule,
                                              uint64_t sp)
{
    const unsigned largest_signal_frame = 16384; // with the largest vector and matrix registers
    uint64_t old_sp = frame->registers[frame->arch->sp];
    if (memory_change_stack(&frame->memory, sp))
        return STOP_NONE;
    if (rule_is_jump(rule))
        return sp >= old_sp ? STOP_NONE : UNSPOOL_STOP_BAD_ADDRESS;
    if (rule->kind != RULE_CALL) {
        bool is_far = sp - old_sp > largest_signal_frame && !memory_is_on_stack(&frame->memory, sp);
        if (sp <= old_sp || is_far)
            frame->has_left_stack = true;
        return STOP_NONE;
    }
    if (sp > old_sp || (sp == old_sp && (frame->pc.is_interrupted || spends_register(rule))))
        return STOP_NONE;
    return UNSPOOL_STOP_BAD_ADDRESS;
}

static enum unspool_stop check_kernel_entry(const struct frame_state *frame,
                                            const struct rule *rule, uint64_t cfa)
{
    struct location slot = rule->return_address;
    slot.offset += frame->arch->word_size;
    uint64_t status;
    enum unspool_stop stop = evaluate(frame, &slot, &cfa, &status);
    return stop == STOP_NONE && frame->arch->orc->is_user_mode(status) ? UNSPOOL_STOP_ROOT : stop;
}

// A register that cannot be found becomes unknown, which matters only if a later rule needs it.
static void restore_registers(struct frame_state *frame, const struct rule *rule, uint32_t changed,
                              uint64_t cfa, uint64_t values[], uint32_t *restored, uint32_t *lost)
{
    for (; changed; changed &= changed - 1) {
        unsigned number = __builtin_ctz(changed);
        uint32_t bit = changed & -changed;
        const struct location *location = &rule->registers[number];
        if (rule->kind == RULE_CALL && is_restored_already(frame, rule, number, cfa))
            continue;
        enum unspool_stop stop = evaluate(frame, location, &cfa, &values[number]);
        *(stop == STOP_NONE ? restored : lost) |= bit;
        if (stop == UNSPOOL_STOP_RED_ZONE)
            frame->register_loss = stop;
    }
}

enum unspool_stop frame_step(struct frame_state *frame, const struct rule *rule, uint32_t changed)
{
    const struct arch *arch = frame->arch;
    uint32_t sp_bit = 1U << arch->sp;
    uint64_t cfa = 0, pc = 0;
    enum unspool_stop stop = STOP_NONE;
    frame->method = rule->method;
    if (!frame_knows(frame, arch->sp) && rule->cfa.base == arch->sp)
        stop = recover_stack_pointer(frame, rule);
    if (stop == STOP_NONE)
        stop = evaluate(frame, &rule->cfa, NULL, &cfa);
    if (stop == STOP_NONE && (rule->kind == RULE_KERNEL_ENTRY || rule->kind == RULE_KERNEL_TRAP))
        stop = check_kernel_entry(frame, rule, cfa);
    if (stop == STOP_NONE)
        stop = evaluate(frame, &rule->return_address, &cfa, &pc);
    uint64_t sp = cfa;
    if (stop == STOP_NONE && changed & sp_bit)
        stop = evaluate(frame, &rule->registers[arch->sp], &cfa, &sp);
    if (stop != STOP_NONE)
        return stop;

    uint64_t values[UNSPOOL_REGISTER_COUNT];
    uint32_t restored = 0, lost = rule->kind == RULE_CALL ? arch->link_register_bit : 0;
    restore_registers(frame, rule, changed & ~sp_bit, cfa, values, &restored, &lost);
    stop = follow_stack_pointer(frame, rule, sp);

    frame->known = (frame->known | restored | sp_bit) & ~lost;
    for (; restored; restored &= restored - 1)
        frame->registers[__builtin_ctz(restored)] = values[__builtin_ctz(restored)];
    frame->registers[arch->sp] = sp;
    frame->pc = (struct pc){
        .value = pc & arch->code_address_mask,
        .is_interrupted =
            rule->kind == RULE_SIGNAL || rule->kind == RULE_KERNEL_ENTRY || rule_is_jump(rule),
    };
    return stop;
}
