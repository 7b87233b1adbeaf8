// SPDX-License-Identifier: LGPL-3.0-or-later
#include "callee.h"

#include "search.h"

// The limits are lower for code in no file, since what is found there is not kept.
enum {
    MAX_DEPTH = 12,
    MAX_LENGTH = 16384, // instructions
    MAX_LENGTH_WITHOUT_FILE = 256,
};

static unsigned intact_registers(const struct state *state)
{
    unsigned intact = 0;
    for (unsigned number = 0; number < X86_REGISTERS; number++)
        intact |= value_equal(state->registers[number], value_initial(number)) << number;
    return intact;
}

// A function that has no trace of its first stack pointer has left for another stack, as longjmp.
static bool can_find_first_sp(const struct state *state)
{
    const struct value first = value_initial(X86_SP);
    for (unsigned number = 0; number < X86_REGISTERS; number++)
        if (value_comparable(state->registers[number], first))
            return true;
    for (unsigned i = 0; i < state->slot_count; i++)
        if (value_comparable(state->slots[i].content, first))
            return true;
    return false;
}

static struct callee read_callee(const struct code *code, uint64_t address, unsigned depth)
{
    struct search *search = search_in_callee(
        code, address, code->file ? MAX_LENGTH : MAX_LENGTH_WITHOUT_FILE, depth + 1);
    if (!search)
        return (struct callee){0};
    const struct path *path;
    const struct instruction *instruction;
    struct callee callee = {.kept = UINT16_MAX};
    while (search_next(search, &path, &instruction) && !search_has_called_out(search) &&
           search_pay(code, instruction)) {
        struct value sp = path->state.registers[X86_SP];
        if (instruction->info.mnemonic == ZYDIS_MNEMONIC_RET) {
            callee.is_self_contained = value_equal(sp, value_initial(X86_SP));
            callee.kept &= intact_registers(&path->state);
            if (instruction->info.operand_count_visible)
                callee.argument_bytes = instruction->operands[0].imm.value.u;
        } else if (instruction->info.mnemonic == ZYDIS_MNEMONIC_JMP &&
                   instruction->operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            // A jump through a table goes on to some return.
            callee.is_self_contained |= code->word_size == 8 &&
                                        !jump_goes_through_got(instruction) &&
                                        can_find_first_sp(&path->state);
            callee.kept = 0;
        }
    }
    if (search_has_called_out(search) || !code_spend(code, 0))
        callee = (struct callee){0};
    if (search_was_cut(search))
        callee.kept = 0;
    search_free(search);
    return callee;
}

struct callee callee_at(const struct code *code, uint64_t address, unsigned depth)
{
    struct callee callee = {0};
    if (code->aligns_all_calls || depth >= (code->file ? MAX_DEPTH : 1) ||
        code_recall(code, FINDING_CALLEE + depth, address, &callee, sizeof callee))
        return callee;
    callee = read_callee(code, address, depth);
    code_remember(code, FINDING_CALLEE + depth, address, &callee, sizeof callee);
    return callee;
}
