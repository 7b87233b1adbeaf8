// SPDX-License-Identifier: LGPL-3.0-or-later
// Reads a frame's layout from the way in which the function takes it apart.
#include "layout.h"

// A jump through the GOT leaves the function. Any other indirect jump may be a switch.
static bool is_tail_call(const struct instruction *jump)
{
    const ZydisDecodedOperand *operand = &jump->operands[0];
    return jump->info.mnemonic == ZYDIS_MNEMONIC_JMP &&
           operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->mem.index == ZYDIS_REGISTER_NONE &&
           (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EBX ||
            operand->mem.base == ZYDIS_REGISTER_NONE);
}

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
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_RET || is_tail_call(instruction))
        return sp;
    return (struct value){.kind = VALUE_UNKNOWN};
}

static bool read_layout(const struct path *path, struct value return_slot, struct layout *layout)
{
    const struct state *state = &path->state;
    // The return address may have been moved on the way, but must have been in memory at the start.
    struct value origin = state_load(state, return_slot);
    if (origin.kind != VALUE_LOADED)
        return false;
    struct value cfa = value_add(value_initial(origin.base), origin.offset + state->word_size);
    if (cfa.kind != VALUE_REGISTER || (cfa.base == X86_SP && cfa.offset <= 0) ||
        !path_is_aligned_with(path, cfa))
        return false;
    *layout = (struct layout){.cfa = cfa, .is_doubtful = path->is_doubtful};
    memcpy(layout->saved, state->registers, sizeof layout->saved);
    return true;
}

bool layout_from_exit(const struct code *code, uint64_t address, struct layout *layout)
{
    struct search *search = search_new(code, address);
    const struct path *path;
    const struct instruction *instruction;
    bool found = false;
    while (search && !found && search_next(search, &path, &instruction))
        found = read_layout(path, find_return_slot(code, path, instruction), layout);
    search_free(search);
    return found;
}
