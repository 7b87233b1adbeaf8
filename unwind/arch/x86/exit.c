// SPDX-License-Identifier: LGPL-3.0-or-later
// Reads a frame's layout from the way in which the function takes it apart.
//
// A long way to the return is cut into legs. Each ends at a waypoint, whose own layout is kept for
// the searches from other addresses. A waypoint always lies above the start of its leg, so what is
// found there does not depend on which address was asked for first.
#include "layout.h"

#include <stdlib.h>

enum {
    WAYPOINT_SPACING = 256, // bytes
    SHORTEST_LEG = 32,      // instructions, as is the next
    PATIENT_LEG = 256,
};

static uint64_t displacement(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];
    return operand->mem.disp.value +
           (operand->mem.base == ZYDIS_REGISTER_RIP ? instruction->end : 0);
}

// The head of a PLT ends in `push GOT[1]; jmp *GOT[2]`. The resolver that this enters pops that
// word and the one that named the symbol.
static bool enters_resolver(const struct code *code, const struct instruction *jump)
{
    const ZydisDecodedOperand *target = &jump->operands[0];
    if (jump->info.mnemonic != ZYDIS_MNEMONIC_JMP || target->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return false;
    static const uint8_t lengths[] = {6, 2, 3};
    for (size_t i = 0; i < sizeof lengths; i++) {
        struct instruction push;
        if (code_decode(code, jump->address - lengths[i], &push) && push.end == jump->address &&
            push.info.mnemonic == ZYDIS_MNEMONIC_PUSH &&
            push.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            push.operands[0].mem.base == target->mem.base &&
            displacement(&push) + code->word_size == displacement(jump))
            return true;
    }
    return false;
}

// Where the return address lies, if this instruction leaves the function.
static struct value find_return_slot(const struct code *code, const struct path *path,
                                     const struct instruction *instruction)
{
    struct value sp = path->state.registers[X86_SP];
    if (enters_resolver(code, instruction))
        return value_add(sp, 2 * code->word_size);
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_RET || jump_goes_through_got(instruction))
        return sp;
    return (struct value){.kind = VALUE_UNKNOWN};
}

// A stack pointer that is loaded from anywhere but the frame is that of another context.
static bool is_kept_in_frame(const struct state *state, struct value loaded)
{
    return (loaded.base == X86_BP || (loaded.base == X86_SP && loaded.offset >= 0)) &&
           !state_may_have_replaced(state, loaded);
}

static bool read_return(const struct path *path, struct value return_slot, struct layout *layout)
{
    const struct state *state = &path->state;
    if (return_slot.kind == VALUE_LOADED && !is_kept_in_frame(state, return_slot))
        return false;
    // The return address may have been moved on the way, but must have been in memory at the start.
    struct value slot = state_load(state, return_slot);
    if (slot.kind == VALUE_LOADED && !slot.addend)
        slot.kind = VALUE_REGISTER;
    else if (slot.kind == VALUE_LOADED_TWICE && return_slot.kind == VALUE_LOADED)
        slot.kind = VALUE_LOADED;
    else
        return false;
    struct value cfa = layout->cfa = value_add(slot, state->word_size);
    bool is_below_sp = value_comparable(cfa, value_initial(X86_SP)) && cfa.offset <= 0;
    return cfa.kind != VALUE_UNKNOWN && !is_below_sp && path_is_aligned_with(path, cfa);
}

// The rule at the target will read the stack as it is at the start, so that must still hold.
static bool read_jump(const struct path *path, struct value target, struct layout *layout)
{
    const struct state *state = &path->state;
    layout->target = target;
    bool is_in_frame = target.kind == VALUE_LOADED && target.base == X86_SP;
    struct value sp = layout->saved[X86_SP];
    return value_is_from_start(target) && (target.kind == VALUE_REGISTER || is_in_frame) &&
           !state->slot_count && !layout->doubts && sp.kind == VALUE_REGISTER &&
           (sp.base == X86_SP || sp.base == X86_BP);
}

struct outcome {
    bool is_found;
    struct layout layout;
};

struct leg {
    struct leg *waiting; // the one that has come to the start of this one
    uint64_t start, last_address;
    unsigned length;
    struct search *search;
    const struct path *path;
    struct outcome best;
};

static void offer(struct leg *leg, const struct layout *layout)
{
    if (!leg->best.is_found || layout->doubts < leg->best.layout.doubts)
        leg->best = (struct outcome){true, *layout};
}

static void try_instruction(const struct code *code, enum finding goal, struct leg *leg,
                            const struct instruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    if (mnemonic != ZYDIS_MNEMONIC_JMP && mnemonic != ZYDIS_MNEMONIC_RET)
        return;
    const struct path *path = leg->path;
    struct layout layout = {.doubts = path->doubts};
    memcpy(layout.saved, path->state.registers, sizeof layout.saved);
    if (goal == FINDING_RETURN
            ? read_return(path, find_return_slot(code, path, instruction), &layout)
            : mnemonic == ZYDIS_MNEMONIC_JMP &&
                  read_jump(path, state_read(&path->state, &instruction->operands[0]), &layout))
        offer(leg, &layout);
}

// The leg's path has come to a waypoint, and ends there.
static void join(enum finding goal, struct leg *leg, const struct outcome *rest)
{
    search_drop_path(leg->search);
    if (!rest->is_found)
        return;
    const struct state *state = &leg->path->state;
    struct layout layout = {.doubts = leg->path->doubts + rest->layout.doubts};
    for (unsigned number = 0; number < X86_REGISTERS; number++)
        layout.saved[number] = state_resolve(state, rest->layout.saved[number]);
    struct value return_slot = state_resolve(state, value_add(rest->layout.cfa, -state->word_size));
    if (goal == FINDING_RETURN
            ? read_return(leg->path, return_slot, &layout)
            : read_jump(leg->path, state_resolve(state, rest->layout.target), &layout))
        offer(leg, &layout);
}

// The next leg would not know of it. It may be the target of a jump, or the size of a frame.
static bool holds_constant(const struct state *state)
{
    for (unsigned number = 0; number < X86_REGISTERS; number++)
        if (state->registers[number].kind == VALUE_CONSTANT && state->registers[number].offset)
            return true;
    return false;
}

static bool is_at_waypoint(const struct leg *leg)
{
    uint64_t address = leg->path->address;
    return leg->length >= SHORTEST_LEG && address > leg->start &&
           address / WAYPOINT_SPACING != leg->last_address / WAYPOINT_SPACING &&
           (leg->length >= PATIENT_LEG || !holds_constant(&leg->path->state));
}

// Returns true if it stops at a waypoint of which nothing is known yet.
static bool run_leg(const struct code *code, enum finding goal, struct leg *leg)
{
    const struct outcome *best = &leg->best;
    const struct instruction *instruction;
    // Paths come in the order of their doubts.
    while (!(best->is_found && !best->layout.doubts) &&
           search_next(leg->search, &leg->path, &instruction) &&
           !(best->is_found && best->layout.doubts <= leg->path->doubts)) {
        if (leg->waiting && !search_pay(code, instruction))
            break;
        bool is_waypoint = code->file && code->file->fuel && is_at_waypoint(leg);
        leg->length++;
        leg->last_address = instruction->address;
        struct outcome rest;
        if (!is_waypoint)
            try_instruction(code, goal, leg, instruction);
        else if (code_recall(code, goal, instruction->address, &rest, sizeof rest))
            join(goal, leg, &rest);
        else
            return true;
    }
    return false;
}

// NULL if memory is short.
static struct leg *leg_new(const struct code *code, uint64_t start, struct leg *waiting)
{
    struct leg *leg = malloc(sizeof *leg);
    struct search *search = leg ? search_new(code, start) : NULL;
    if (!search) {
        free(leg);
        return NULL;
    }
    *leg = (struct leg){waiting, start, .search = search};
    return leg;
}

static bool run_to(const struct code *code, enum finding goal, uint64_t address,
                   struct layout *layout)
{
    struct outcome outcome = {0};
    for (struct leg *leg = leg_new(code, address, NULL); leg;) {
        struct leg *next = run_leg(code, goal, leg) ? leg_new(code, leg->path->address, leg) : NULL;
        if (!next) {
            outcome = leg->best;
            next = leg->waiting;
            if (next) {
                code_remember(code, goal, leg->start, &outcome, sizeof outcome);
                join(goal, next, &outcome);
            }
            search_free(leg->search);
            free(leg);
        }
        leg = next;
    }
    *layout = outcome.layout;
    return outcome.is_found;
}

bool layout_from_exit(const struct code *code, uint64_t address, struct layout *layout)
{
    return run_to(code, FINDING_RETURN, address, layout);
}

bool layout_at_jump(const struct code *code, uint64_t address, struct layout *layout)
{
    return run_to(code, FINDING_JUMP, address, layout);
}
