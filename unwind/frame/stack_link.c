// SPDX-License-Identifier: LGPL-3.0-or-later
#include "stack_link.h"

#include "step.h"

static bool switch_of(const struct arch *arch, const struct rule *rule, struct stack_switch *way)
{
    if (rule->kind == RULE_SWITCH) {
        *way = rule->stack_switch;
        return true;
    }
    struct location sp = rule->registers[arch->sp];
    if (sp.kind == LOCATION_SAME)
        sp = rule->cfa;
    if (sp.base == BASE_CFA && rule->cfa.kind == LOCATION_VALUE) {
        sp.base = rule->cfa.base;
        sp.offset = (int32_t)((int64_t)sp.offset + rule->cfa.offset);
    }
    *way = (struct stack_switch){sp.base, sp.kind == LOCATION_MEMORY, SWITCH_NO_DEPTH, {sp.offset}};
    return sp.kind == LOCATION_MEMORY || (sp.kind == LOCATION_VALUE && sp.base != arch->sp);
}

bool stack_link_of(const struct frame_state *frame, const struct rule *rule,
                   struct stack_link *link)
{
    const struct arch *arch = frame->arch;
    struct stack_switch way;
    if (!switch_of(arch, rule, &way) || !frame_knows(frame, way.base) ||
        !frame_knows(frame, arch->sp))
        return false;
    *link = (struct stack_link){.start = frame->registers[way.base],
                                .load_count = way.load_count,
                                .word_size = arch->word_size};
    memcpy(link->offsets, way.offsets, way.load_count * sizeof *way.offsets);
    if (way.depth_offset != SWITCH_NO_DEPTH)
        link->depth_slot = frame->registers[arch->sp] + way.depth_offset;
    return true;
}

bool stack_link_follow(const struct stack_link *link, word_loader *load, void *context,
                       uint64_t *sp)
{
    uint64_t depth = 0;
    if (link->depth_slot && !load(context, link->depth_slot, link->word_size, &depth))
        return false;
    *sp = link->start;
    for (unsigned i = 0; i < link->load_count; i++)
        if (!load(context, *sp + link->offsets[i], link->word_size, sp))
            return false;
    *sp -= depth;
    return true;
}

static bool load_from_copies(void *memory, uint64_t address, size_t size, uint64_t *word)
{
    return memory_read(memory, address, size, word) == STOP_NONE;
}

enum unspool_stop stack_switch_step(struct frame_state *frame, const struct rule *rule)
{
    struct stack_link link;
    uint64_t sp, *frames_sp = &frame->registers[frame->arch->sp];
    if (!stack_link_of(frame, rule, &link)) {
        frame->register_loss = UNSPOOL_STOP_OTHER_STACK;
        return UNSPOOL_STOP_NO_REGISTERS;
    }
    if (!stack_link_follow(&link, load_from_copies, &frame->memory, &sp))
        return UNSPOOL_STOP_OTHER_STACK;
    if (!memory_change_stack(&frame->memory, sp) &&
        !(memory_is_on_stack(&frame->memory, sp) && sp >= *frames_sp))
        return UNSPOOL_STOP_OTHER_STACK;
    *frames_sp = sp;
    struct rule call = *rule;
    call.kind = RULE_CALL;
    return frame_step(frame, &call, rule_changed_registers(rule));
}
