// SPDX-License-Identifier: LGPL-3.0-or-later
// Which registers an x86 instruction names, whatever their width.
#pragma once

#include "decoder.h"

static inline ZydisRegister whole_register(ZydisRegister name)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
}

static inline bool has_operand(const struct instruction *instruction, unsigned index,
                               ZydisRegister name)
{
    const ZydisDecodedOperand *operand = &instruction->operands[index];
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           whole_register(operand->reg.value) == name;
}

static inline bool is_move(const struct instruction *instruction, ZydisRegister to,
                           ZydisRegister from)
{
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV && has_operand(instruction, 0, to) &&
           has_operand(instruction, 1, from);
}
