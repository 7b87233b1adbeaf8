// SPDX-License-Identifier: LGPL-3.0-or-later
#include "decoder.h"

void decoder_init(ZydisDecoder *decoder, const struct code *code)
{
    if (code->word_size == 8)
        ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
}

bool code_decode(const struct code *code, uint64_t address, struct instruction *instruction)
{
    struct cursor bytes = code_from(code, address);
    if (!cursor_left(&bytes))
        return false;
    ZydisDecoder decoder;
    decoder_init(&decoder, code);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.at, cursor_left(&bytes),
                                           &instruction->info, instruction->operands)))
        return false;
    instruction->address = address;
    instruction->end = address + instruction->info.length;
    return true;
}

bool mnemonic_falls_through(ZydisMnemonic mnemonic)
{
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_JMP:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return false;
    default:
        return true;
    }
}

bool instruction_falls_through(const struct instruction *instruction)
{
    return mnemonic_falls_through(instruction->info.mnemonic) &&
           instruction->info.meta.category != ZYDIS_CATEGORY_RET;
}

bool instruction_reads_own_address(const struct code *code, const struct instruction *call)
{
    uint64_t target;
    return code->word_size == 4 && instruction_target(call, &target) && target == call->end;
}

bool instruction_target(const struct instruction *instruction, uint64_t *target)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];
    if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE || !operand->imm.is_relative)
        return false;
    *target = instruction->end + operand->imm.value.u;
    return true;
}

bool jump_goes_through_got(const struct instruction *jump)
{
    const ZydisDecodedOperand *operand = &jump->operands[0];
    return jump->info.mnemonic == ZYDIS_MNEMONIC_JMP &&
           operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->mem.index == ZYDIS_REGISTER_NONE &&
           (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EBX ||
            operand->mem.base == ZYDIS_REGISTER_NONE);
}
