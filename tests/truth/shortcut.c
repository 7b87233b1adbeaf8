// SPDX-License-Identifier: GPL-3.0-or-later
#include "shortcut.h"

#include <sys/user.h>

static bool is_wide_register(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;
    ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
    return class == ZYDIS_REGCLASS_GPR32 || class == ZYDIS_REGCLASS_GPR64;
}

struct shortcut shortcut_for(const ZydisDecodedInstruction *instruction,
                             const ZydisDecodedOperand *operands, uint64_t address)
{
    struct shortcut result = {.next = address + instruction->length};
    ZydisMnemonic mnemonic = instruction->mnemonic;
    unsigned row = instruction->opcode >> 4;
    bool tests_flags =
        instruction->meta.category == ZYDIS_CATEGORY_COND_BR && (row == 7 || row == 8);
    if (instruction->machine_mode != ZYDIS_MACHINE_MODE_LONG_64)
        return result;
    if (mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_ENDBR64) {
        result.kind = SHORTCUT_NOP;
    } else if (tests_flags || (mnemonic == ZYDIS_MNEMONIC_JMP &&
                               operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)) {
        result.kind = SHORTCUT_JUMP;
        result.condition = tests_flags ? instruction->opcode & 15 : SHORTCUT_ALWAYS;
        ZydisCalcAbsoluteAddress(instruction, operands, address, &result.target);
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV && is_wide_register(&operands[0]) &&
               is_wide_register(&operands[1])) {
        result.kind = SHORTCUT_MOVE;
        result.to = ZydisRegisterGetId(operands[0].reg.value);
        result.from = ZydisRegisterGetId(operands[1].reg.value);
        result.is_narrow = operands[0].size == 32;
    }
    return result;
}

#ifdef __x86_64__
static bool holds(unsigned condition, uint64_t flags)
{
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
    bool overflow = flags >> 11 & 1, less = sign != overflow;
    const bool even[] = {overflow, carry, zero,         carry || zero, sign,
                         parity,   less,  less || zero, true};
    return even[condition / 2] != condition % 2;
}

void shortcut_take(const struct shortcut *shortcut, struct user_regs_struct *registers)
{
    struct user_regs_struct *r = registers;
    unsigned long long *by_number[] = {&r->rax, &r->rcx, &r->rdx, &r->rbx, &r->rsp, &r->rbp,
                                       &r->rsi, &r->rdi, &r->r8,  &r->r9,  &r->r10, &r->r11,
                                       &r->r12, &r->r13, &r->r14, &r->r15};
    if (shortcut->kind == SHORTCUT_MOVE)
        *by_number[shortcut->to] =
            *by_number[shortcut->from] & (shortcut->is_narrow ? UINT32_MAX : UINT64_MAX);
    bool jumps = shortcut->kind == SHORTCUT_JUMP && holds(shortcut->condition, r->eflags);
    r->rip = jumps ? shortcut->target : shortcut->next;
}
#endif
