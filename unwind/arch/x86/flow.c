// SPDX-License-Identifier: LGPL-3.0-or-later
// Where x86 instructions lead.
#include "decoder.h"
#include "skim.h"
#include "x86.h"

enum {
    MAX_ENTRY_LENGTH = 64 // instructions
};

// For 32-bit code, assemblers fill gaps with `lea 0(%esi), %esi`.
static bool is_padding(const struct instruction *instruction)
{
    const ZydisDecodedOperand *to = &instruction->operands[0], *from = &instruction->operands[1];
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    return mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_INT3 ||
           (mnemonic == ZYDIS_MNEMONIC_LEA && from->mem.base == to->reg.value &&
            from->mem.index == ZYDIS_REGISTER_NONE && !from->mem.disp.value);
}

bool x86_decode_flow(const struct code *code, uint64_t address, struct flow *flow)
{
    struct instruction instruction;
    if (code_skim_flow(code, address, flow))
        return true;
    if (!code_decode(code, address, &instruction))
        return false;
    ZydisInstructionCategory category = instruction.info.meta.category;
    *flow = (struct flow){
        .next = instruction.end,
        .is_call = category == ZYDIS_CATEGORY_CALL,
        .is_jump = category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR,
        .is_return = category == ZYDIS_CATEGORY_RET,
        .falls_through = instruction_falls_through(&instruction),
        .is_padding = is_padding(&instruction),
    };
    flow->has_target = instruction_target(&instruction, &flow->target);
    return true;
}

// It ends after its first jump or halt, or at the target of one of its own calls.
uint64_t x86_entry_end(const struct code *code, uint64_t entry)
{
    uint64_t address = entry, next_callee = UINT64_MAX, target;
    struct instruction instruction;
    for (int i = 0; i < MAX_ENTRY_LENGTH && address < next_callee; i++) {
        if (!code_decode(code, address, &instruction))
            break;
        address = instruction.end;
        if (!instruction_falls_through(&instruction))
            break;
        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_CALL &&
            instruction_target(&instruction, &target) && target > entry && target < next_callee &&
            !instruction_reads_own_address(code, &instruction))
            next_callee = target;
    }
    return address < next_callee ? address : next_callee;
}

// Whether the bytes hold a `mov` from the register `*number` to the stack pointer, or the other way
// round. With `*number` at X86_SP it looks for any other register, and says which.
static bool finds_move(struct cursor bytes, uint8_t word_size, bool is_to_sp, unsigned *number)
{
    const uint8_t opcode_mov = 0x89, rex_w = 0x48, rex_r = 4, rex_b = 1, between_registers = 0xc0;
    // The last three bytes: the prefix, the opcode and the operands.
    for (uint32_t window = 0; cursor_left(&bytes);) {
        uint8_t modrm = cursor_u8(&bytes);
        window = window << 8 | modrm;
        if ((uint8_t)(window >> 8) != opcode_mov)
            continue;
        uint8_t rex = word_size == 8 ? window >> 16 : rex_w;
        unsigned source = (modrm >> 3 & 7) | (rex & rex_r) << 1;
        unsigned destination = (modrm & 7) | (rex & rex_b) << 3;
        unsigned other = is_to_sp ? source : destination;
        if (modrm >= between_registers && (rex & ~(rex_r | rex_b)) == rex_w &&
            (is_to_sp ? destination : source) == X86_SP &&
            (*number == X86_SP || *number == other)) {
            *number = other;
            return true;
        }
    }
    return false;
}

// It goes by bytes, since it is asked at every return address. Analysis then has the last word.
bool x86_keeps_sp_aside(const struct code *code, uint64_t return_address)
{
    const uint64_t reach_ahead = 32, reach_back = 256;
    struct cursor after = code_from(code, return_address);
    if (cursor_left(&after) > reach_ahead)
        after = cursor_split(&after, reach_ahead);
    uint64_t back = return_address - code->address;
    back = back < reach_back ? back : reach_back;
    unsigned number = X86_SP;
    return finds_move(after, code->word_size, true, &number) &&
           finds_move(cursor_slice(code_from(code, return_address - back), 0, back),
                      code->word_size, false, &number);
}
