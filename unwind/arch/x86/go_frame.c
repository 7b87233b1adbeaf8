// SPDX-License-Identifier: LGPL-3.0-or-later
// How Go lays out a frame on x86, and moves between stacks.
#include "operands.h"
#include "x86.h"

enum {
    GOROUTINE_REGISTER = 14,
    NO_REGISTER = -1,
};

void x86_go_frame(const struct arch *arch, uint32_t size, bool is_preemption, struct rule *rule)
{
    rule->cfa = location_value(arch->sp, size + arch->word_size);
    rule->return_address = location_memory(BASE_CFA, -arch->word_size);
    if (is_preemption) // the handler has pushed the interrupted address
        rule->kind = RULE_SIGNAL;
}

static int number_of(const struct code *code, ZydisRegister name)
{
    name = whole_register(name);
    return ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_GPR64
               ? (int)dwarf_number(code, ZydisRegisterGetId(name))
               : NO_REGISTER;
}

static int word_register(const struct code *code, const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 8 * code->word_size
               ? number_of(code, operand->reg.value)
               : NO_REGISTER;
}

static void read_operands(const struct code *code, const struct instruction *instruction,
                          bool subtracts, struct move *move)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    int to = word_register(code, &instruction->operands[0]), from = word_register(code, source);
    if (to == NO_REGISTER)
        return;
    move->to = to;
    if (from != NO_REGISTER) {
        move->kind = subtracts ? MOVE_SUBTRACT : MOVE_COPY;
        move->from = subtracts ? to : from;
        move->other = from;
    } else if (source->type != ZYDIS_OPERAND_TYPE_MEMORY ||
               source->mem.segment == ZYDIS_REGISTER_GS) {
        return;
    } else if (source->mem.segment == ZYDIS_REGISTER_FS) {
        move->kind = subtracts ? MOVE_OTHER : MOVE_COPY;
        move->from = GOROUTINE_REGISTER;
    } else if (!source->mem.index && (from = number_of(code, source->mem.base)) != NO_REGISTER) {
        move->kind = subtracts ? MOVE_SUBTRACT_LOADED : MOVE_LOAD;
        move->from = from;
        move->offset = (int32_t)source->mem.disp.value;
    }
}

bool x86_decode_go_move(const struct code *code, uint64_t address, struct move *move)
{
    struct instruction instruction;
    if (!code_decode(code, address, &instruction))
        return false;
    *move = (struct move){0};
    ZydisMnemonic mnemonic = instruction.info.mnemonic;
    for (unsigned i = 0; i < instruction.info.operand_count && mnemonic != ZYDIS_MNEMONIC_CALL;
         i++) {
        const ZydisDecodedOperand *operand = &instruction.operands[i];
        int number = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                         ? number_of(code, operand->reg.value)
                         : NO_REGISTER;
        if (number >= 0 && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            move->written |= 1U << number;
    }
    if (mnemonic == ZYDIS_MNEMONIC_RET)
        *move = (struct move){.kind = MOVE_RETURN};
    else if (mnemonic == ZYDIS_MNEMONIC_SYSCALL || mnemonic == ZYDIS_MNEMONIC_INT)
        *move = (struct move){.kind = MOVE_SYSTEM_CALL};
    else if (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_SUB)
        read_operands(code, &instruction, mnemonic == ZYDIS_MNEMONIC_SUB, move);
    return true;
}
