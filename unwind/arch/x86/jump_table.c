// SPDX-License-Identifier: LGPL-3.0-or-later
// The code calls a thunk to learn its own address, and goes on, perhaps with other work in between:
//
//     add $TABLE - ., %ebx
//     add (%ebx, %ecx, 4), %ebx
//     jmp *%ebx
//
// It is read backwards from the jump, since a sample may lie in the middle of it.
#include "jump_table.h"

#include "x86.h"

enum {
    REACH = 32 // bytes before the jump
};

static bool adds_to(const struct instruction *instruction, ZydisRegister name,
                    ZydisOperandType source)
{
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_ADD &&
           instruction->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           instruction->operands[0].reg.value == name && instruction->operands[1].type == source;
}

static bool adds_entry(const struct instruction *instruction, ZydisRegister name)
{
    const ZydisDecodedOperand *entry = &instruction->operands[1];
    return adds_to(instruction, name, ZYDIS_OPERAND_TYPE_MEMORY) && entry->mem.base == name &&
           entry->mem.scale == 4 && !entry->mem.disp.value;
}

static bool find_table(const struct code *code, uint64_t address, const struct instruction *jump,
                       uint32_t *table)
{
    ZydisRegister name = jump->operands[0].reg.value;
    struct instruction instruction;
    if (!code_decode_call_before(code, address, &instruction) ||
        !code_decode(code, address, &instruction) ||
        !adds_to(&instruction, name, ZYDIS_OPERAND_TYPE_IMMEDIATE))
        return false;
    *table = address + instruction.operands[1].imm.value.u;
    bool has_entry = false;
    while (instruction.end < jump->address && code_decode(code, instruction.end, &instruction) &&
           instruction_falls_through(&instruction))
        has_entry |= adds_entry(&instruction, name);
    return has_entry && instruction.end == jump->address;
}

bool jump_table_first_target(const struct code *code, const struct instruction *jump,
                             uint64_t *target)
{
    if (code->word_size != 4 || !code->file ||
        jump->operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;
    for (unsigned back = 1; back <= REACH; back++) {
        uint32_t table;
        if (find_table(code, jump->address - back, jump, &table)) {
            struct cursor entries = code->file->constants_at(code->file->context, table);
            *target = (uint32_t)(table + cursor_u32(&entries));
            return !entries.failed;
        }
    }
    return false;
}
