// SPDX-License-Identifier: LGPL-3.0-or-later
// A threaded interpreter keeps a pointer to its next operation in a register that calls preserve,
// and ends each operation with a jump through that. So does code that is generated for it.
#include "layout.h"
#include "operands.h"
#include "x86.h"

// The number of the register, or -1.
static int dispatches_by(const struct code *code, const struct instruction *instruction)
{
    const ZydisDecodedOperand *target = &instruction->operands[0];
    if (instruction->info.mnemonic != ZYDIS_MNEMONIC_JMP ||
        target->type != ZYDIS_OPERAND_TYPE_MEMORY || target->mem.index != ZYDIS_REGISTER_NONE ||
        target->mem.disp.value)
        return -1;
    int number = (int)whole_register(target->mem.base) - ZYDIS_REGISTER_RAX;
    bool is_kept = number >= 0 && number < X86_REGISTERS && number != X86_SP &&
                   register_is_callee_saved(code->word_size, number);
    return is_kept ? number : -1;
}

bool x86_find_dispatch(const struct code *code, uint64_t start, struct dispatch *dispatch)
{
    struct search *search = search_new(code, start);
    const struct path *path;
    const struct instruction *instruction;
    bool found = false;
    while (search && !found && search_next(search, &path, &instruction)) {
        int number = dispatches_by(code, instruction);
        struct value sp = path->state.registers[X86_SP];
        found = number >= 0 && value_comparable(sp, value_initial(X86_SP)) &&
                path_is_aligned_with(path, sp);
        if (found)
            *dispatch =
                (struct dispatch){instruction->address, sp.offset, dwarf_number(code, number)};
    }
    search_free(search);
    return found;
}
