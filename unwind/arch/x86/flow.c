// SPDX-License-Identifier: LGPL-3.0-or-later
// Where x86 instructions lead.
#include "decoder.h"
#include "x86.h"

enum {
    MAX_ENTRY_LENGTH = 64 // instructions
};

bool x86_follows_call(const struct code *code, uint64_t return_address)
{
    struct instruction call;
    return code_decode_call_before(code, return_address, &call);
}

bool x86_call_target(const struct code *code, uint64_t return_address, uint64_t *target)
{
    struct instruction call;
    return code_decode_call_before(code, return_address, &call) &&
           instruction_target(&call, target);
}

bool x86_decode_flow(const struct code *code, uint64_t address, struct flow *flow)
{
    struct instruction instruction;
    if (!code_decode(code, address, &instruction))
        return false;
    ZydisInstructionCategory category = instruction.info.meta.category;
    *flow = (struct flow){
        .next = instruction.end,
        .is_call = category == ZYDIS_CATEGORY_CALL,
        .is_jump = category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR,
        .falls_through = instruction_falls_through(&instruction),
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

// No other bytes will say just this by chance, so there is no need to decode.
bool x86_calls_itself(const struct code *code, uint64_t start, uint64_t end)
{
    struct cursor body = code_from(code, start);
    body = cursor_split(&body, end - start);
    while (cursor_left(&body)) {
        if (cursor_u8(&body) != OPCODE_CALL)
            continue;
        struct cursor operand = body;
        int32_t distance = (int32_t)cursor_u32(&operand);
        if (end - cursor_left(&operand) + distance == start)
            return true;
    }
    return false;
}
