// SPDX-License-Identifier: LGPL-3.0-or-later
#include "go_switch.h"

enum {
    INSTRUCTIONS_MAX = 256
};

struct subject {
    const struct go_table *go;
    const struct arch *arch;
    const struct code *code;
    const struct go_function *function;
};

struct step {
    struct flow flow;
    struct move move;
    bool switches; // it sets the stack pointer in a way that the table does not follow
};

static bool decode(const struct subject *subject, uint64_t address, struct step *step)
{
    uint32_t before, after;
    if (address < subject->function->start || address >= subject->function->end ||
        !arch_decode_flow(subject->arch, subject->code, address, &step->flow) ||
        !arch_decode_go_move(subject->arch, subject->code, address, &step->move))
        return false;
    step->switches =
        step->move.written >> subject->arch->sp & 1 &&
        (!go_table_frame_size(subject->go, subject->function, address, &before) ||
         !go_table_frame_size(subject->go, subject->function, step->flow.next, &after) ||
         before == after);
    return true;
}

// Finds where the function goes on from a lookup address, and whether it may have switched by then.
static bool find_position(const struct subject *subject, uint64_t address, uint64_t *position,
                          bool *has_switched)
{
    struct step step;
    *position = subject->function->start;
    *has_switched = false;
    for (unsigned i = 0; i < INSTRUCTIONS_MAX && decode(subject, *position, &step); i++) {
        if (address < step.flow.next) {
            if (step.flow.is_call)
                *position = step.flow.next;
            return true;
        }
        // After `clone`, the child is on a stack of its own.
        *has_switched |= step.switches || step.move.kind == MOVE_SYSTEM_CALL;
        *position = step.flow.next;
    }
    return false;
}

// What each register holds, in terms of those at the frame's own address.
struct values {
    uint32_t known;
    struct stack_switch of[UNSPOOL_REGISTER_COUNT];
};

static bool load(struct stack_switch *value, int32_t offset)
{
    if (value->load_count == SWITCH_LOADS_MAX || value->depth_offset != SWITCH_NO_DEPTH)
        return false;
    value->offsets[value->load_count++] = offset;
    return true;
}

static bool subtract(struct stack_switch *value, const struct stack_switch *depth, unsigned sp)
{
    if (value->depth_offset != SWITCH_NO_DEPTH || depth->depth_offset != SWITCH_NO_DEPTH ||
        depth->base != sp || depth->load_count != 1 || (uint32_t)depth->offsets[0] > INT16_MAX)
        return false;
    value->depth_offset = (int16_t)depth->offsets[0];
    return true;
}

static void apply(struct values *values, const struct move *move, unsigned sp)
{
    struct stack_switch value = values->of[move->from];
    bool is_known = values->known >> move->from & 1;
    if (move->kind == MOVE_LOAD) {
        is_known &= load(&value, move->offset);
    } else if (move->kind == MOVE_SUBTRACT) {
        is_known &=
            values->known >> move->other & 1 && subtract(&value, &values->of[move->other], sp);
    } else if (move->kind == MOVE_SUBTRACT_LOADED) {
        struct stack_switch depth = value;
        value = values->of[move->to];
        is_known &= values->known >> move->to & 1 && load(&depth, move->offset) &&
                    subtract(&value, &depth, sp);
    } else {
        is_known &= move->kind == MOVE_COPY;
    }
    values->known &= ~move->written;
    if (is_known) {
        values->of[move->to] = value;
        values->known |= 1U << move->to;
    }
}

// It only copies a register to thread-local storage.
static bool is_harmless_call(const struct subject *subject, const struct flow *call)
{
    struct go_function callee;
    return call->has_target && go_table_function_at(subject->go, call->target, &callee) &&
           strncmp(callee.name, "runtime.save_g", strlen("runtime.save_g")) == 0;
}

// Runs on to the return. The way there must switch stacks once, or not at all. `position` becomes
// the first address that is on the caller's stack.
static bool find_way_back(const struct subject *subject, uint64_t *position, struct rule *rule)
{
    const unsigned sp = subject->arch->sp;
    struct values values = {.known = UINT32_MAX};
    for (unsigned number = 0; number < UNSPOOL_REGISTER_COUNT; number++)
        values.of[number] = (struct stack_switch){number, .depth_offset = SWITCH_NO_DEPTH};
    struct step step;
    uint64_t address = *position;
    bool has_called = false; // which may never return, and may come before what is loaded is stored
    for (unsigned i = 0; i < INSTRUCTIONS_MAX && decode(subject, address, &step); i++) {
        if (step.move.kind == MOVE_RETURN)
            return !has_called || rule->kind == RULE_SWITCH;
        apply(&values, &step.move, sp);
        if (step.switches) {
            const struct stack_switch *way = &values.of[sp];
            bool loads = way->load_count || way->depth_offset != SWITCH_NO_DEPTH;
            if (rule->kind == RULE_SWITCH || !(values.known >> sp & 1) || (has_called && loads))
                return false;
            rule->kind = RULE_SWITCH;
            rule->stack_switch = *way;
            *position = step.flow.next;
        }
        has_called |= step.move.kind == MOVE_SYSTEM_CALL ||
                      (step.flow.is_call && !is_harmless_call(subject, &step.flow));
        // A branch that is taken skips the rare work.
        bool jumps = step.flow.is_jump && step.flow.has_target &&
                     (!step.flow.falls_through || step.flow.target > address);
        if (!jumps && !step.flow.falls_through)
            return false;
        address = jumps ? step.flow.target : step.flow.next;
    }
    return false;
}

bool go_switch_find_rule(const struct go_table *go, const struct arch *arch,
                         const struct code *code, const struct go_function *function,
                         uint64_t address, struct rule *rule)
{
    const struct subject subject = {go, arch, code, function};
    uint64_t position;
    bool has_switched;
    uint32_t size;
    return find_position(&subject, address, &position, &has_switched) &&
           (!has_switched || find_way_back(&subject, &position, rule)) &&
           go_table_frame_size(go, function, has_switched ? position : address, &size) &&
           arch_go_frame(arch, size, false, rule);
}
