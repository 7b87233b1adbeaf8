// SPDX-License-Identifier: LGPL-3.0-or-later
// Whether an IFUNC's resolver names every function that it can return.
#include "decoder.h"
#include "x86.h"

static bool uses_result(const struct instruction *instruction, ZydisOperandActions actions)
{
    for (unsigned i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        bool is_result =
            operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operand->reg.value == ZYDIS_REGISTER_RAX || operand->reg.value == ZYDIS_REGISTER_EAX);
        if (is_result && operand->actions & actions)
            return true;
    }
    return false;
}

static bool may_load_function(const struct instruction *instruction, const struct data_slots *slots)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    if (instruction->info.operand_count_visible < 2 || source->type != ZYDIS_OPERAND_TYPE_MEMORY ||
        source->mem.type != ZYDIS_MEMOP_TYPE_MEM || source->size < 64 ||
        source->mem.segment == ZYDIS_REGISTER_FS ||
        (source->mem.base == ZYDIS_REGISTER_RSP && source->mem.index == ZYDIS_REGISTER_NONE))
        return false;
    return source->mem.base != ZYDIS_REGISTER_RIP ||
           !slots->holds_data(slots->context, instruction->end + source->mem.disp.value);
}

bool x86_64_names_its_results(const struct code *body, const struct data_slots *slots)
{
    bool holds_callees_result = false;
    struct instruction next;
    for (uint64_t address = body->address; code_contains(body, address); address = next.end) {
        uint64_t target;
        if (!code_decode(body, address, &next) || may_load_function(&next, slots))
            return false;
        bool leaves = !instruction_falls_through(&next) || instruction_target(&next, &target);
        if (holds_callees_result && (leaves || uses_result(&next, ZYDIS_OPERAND_ACTION_MASK_READ)))
            return false;
        holds_callees_result =
            next.info.mnemonic == ZYDIS_MNEMONIC_CALL ||
            (holds_callees_result && !uses_result(&next, ZYDIS_OPERAND_ACTION_WRITE));
    }
    return true;
}
