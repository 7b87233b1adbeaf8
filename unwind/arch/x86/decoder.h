// SPDX-License-Identifier: LGPL-3.0-or-later
// Decodes x86 instructions.
#pragma once

#include "registers.h"
#include "unwind/arch/code.h"

#include <Zydis/Zydis.h>

// Registers are numbered as instructions encode them, which is also how 32-bit DWARF does.
enum {
    X86_REGISTERS = 16
};

enum {
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    OPCODE_SHORT_JUMP = 0xeb,
    OPCODE_LEA = 0x8d,
    OPCODE_GROUP_5 = 0xff, // which has the indirect calls and jumps
    DIRECT_CALL_SIZE = 5,
};

struct instruction {
    uint64_t address, end;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static inline bool register_is_callee_saved(uint8_t word_size, unsigned number)
{
    const unsigned bx_bp_r12_to_r15 = 0xf028, bx_bp_si_di = 0xe8;
    return (word_size == 8 ? bx_bp_r12_to_r15 : bx_bp_si_di) >> number & 1;
}

void decoder_init(ZydisDecoder *decoder, const struct code *code);
static inline unsigned dwarf_number(const struct code *code, unsigned number)
{
    static const uint8_t first_eight_in_64_bits[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return code->word_size == 8 && number < 8 ? first_eight_in_64_bits[number] : number;
}

bool code_decode(const struct code *code, uint64_t address, struct instruction *instruction);
// False for a jump, a return or a trap.
bool mnemonic_falls_through(ZydisMnemonic mnemonic);
bool instruction_falls_through(const struct instruction *instruction);
// `call next; next: pop`, by which 32-bit code learns where it is.
bool instruction_reads_own_address(const struct code *code, const struct instruction *call);
// Such a jump leaves the function. Any other indirect jump may be a switch.
bool jump_goes_through_got(const struct instruction *jump);
// Where a direct jump or call leads.
bool instruction_target(const struct instruction *instruction, uint64_t *target);
