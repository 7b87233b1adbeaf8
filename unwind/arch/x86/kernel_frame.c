// SPDX-License-Identifier: LGPL-3.0-or-later
// The instructions that show whether a function of the kernel has set up its frame pointer.
#include "operands.h"
#include "x86.h"

// Thunks against Spectre call only to replace the return address, or to drop it.
static bool is_thunk_landing(const struct code *code, uint64_t address)
{
    struct instruction landing;
    if (!code_decode(code, address, &landing))
        return false;
    const ZydisDecodedOperand *to = &landing.operands[0];
    if (landing.info.mnemonic == ZYDIS_MNEMONIC_LEA)
        return has_operand(&landing, 0, ZYDIS_REGISTER_RSP);
    return landing.info.mnemonic == ZYDIS_MNEMONIC_MOV && to->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           to->mem.base == ZYDIS_REGISTER_RSP && !to->mem.disp.value;
}

static enum frame_side side_at_call(const struct code *code, const struct instruction *call)
{
    static const uint8_t prologue[] = {0x55, 0x48, 0x89, 0xe5}; // push %rbp; mov %rsp, %rbp
    uint64_t target;
    if (instruction_target(call, &target) && is_thunk_landing(code, target))
        return SIDE_OUTSIDE;
    // The function tracer is called before the prologue.
    return code_matches(code, call->end, prologue, sizeof prologue) ? SIDE_UNKNOWN : SIDE_WITHIN;
}

enum frame_side x86_64_kernel_frame_side(const struct code *code, uint64_t address)
{
    struct instruction instruction;
    if (!code_decode(code, address, &instruction))
        return SIDE_UNKNOWN;
    switch (instruction.info.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return side_at_call(code, &instruction);
    case ZYDIS_MNEMONIC_LEAVE:
        return SIDE_WITHIN;
    case ZYDIS_MNEMONIC_POP:
        return has_operand(&instruction, 0, ZYDIS_REGISTER_RBP) ? SIDE_WITHIN : SIDE_UNKNOWN;
    case ZYDIS_MNEMONIC_RET:
        return SIDE_OUTSIDE;
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_SYSRET:
        return SIDE_LEAVING;
    default:
        return is_move(&instruction, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP) ? SIDE_OUTSIDE
                                                                             : SIDE_UNKNOWN;
    }
}
