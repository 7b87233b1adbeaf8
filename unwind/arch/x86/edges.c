// SPDX-License-Identifier: LGPL-3.0-or-later
// What a few x86 instructions show, at the two edges of a function where the usual rule is false.
#include "decoder.h"
#include "x86.h"

enum {
    MAX_INSTRUCTIONS = 64,
    MAX_BRANCHES = 6,
    LARGEST_FRAME = 4096, // of a function that sets up its frame without a push
};

static ZydisRegister whole_register(ZydisRegister name)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
}

static bool has_operand(const struct instruction *instruction, unsigned index, ZydisRegister name)
{
    const ZydisDecodedOperand *operand = &instruction->operands[index];
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           whole_register(operand->reg.value) == name;
}

static bool is_move(const struct instruction *instruction, ZydisRegister to, ZydisRegister from)
{
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV && has_operand(instruction, 0, to) &&
           has_operand(instruction, 1, from);
}

static bool uses_frame(const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (has_operand(instruction, i, ZYDIS_REGISTER_RBP) ||
            (has_operand(instruction, i, ZYDIS_REGISTER_RSP) &&
             operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) ||
            (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
             whole_register(operand->mem.base) == ZYDIS_REGISTER_RBP))
            return true;
    }
    return false;
}

// For `add` or `sub` of a constant to this register; otherwise 0.
static int64_t constant_added(const struct instruction *instruction, ZydisRegister name)
{
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    const ZydisDecodedOperand *value = &instruction->operands[1];
    if ((mnemonic != ZYDIS_MNEMONIC_ADD && mnemonic != ZYDIS_MNEMONIC_SUB) ||
        !has_operand(instruction, 0, name) || value->type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
        value->imm.value.s < 0 || value->imm.value.s > LARGEST_FRAME)
        return 0;
    return mnemonic == ZYDIS_MNEMONIC_ADD ? value->imm.value.s : -value->imm.value.s;
}

static bool stores_fp_on_stack(const struct instruction *instruction)
{
    const ZydisDecodedOperand *to = &instruction->operands[0];
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
           to->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           whole_register(to->mem.base) == ZYDIS_REGISTER_RSP &&
           has_operand(instruction, 1, ZYDIS_REGISTER_RBP);
}

// Where the return address lies, while the frame pointer does not lead to it.
struct edge {
    int64_t offset;    // from the stack pointer
    bool has_saved_fp; // in the word below
};

// How far above the stack pointer `mov %rsp, %rbp` and any `add` after it put the frame pointer.
static int64_t place_of_record(const struct code *code, const struct instruction *move)
{
    struct instruction next;
    int64_t place =
        code_decode(code, move->end, &next) ? constant_added(&next, ZYDIS_REGISTER_RBP) : 0;
    return place > 0 ? place : 0;
}

// A prologue is `push %rbp; mov %rsp, %rbp`, or in HotSpot's small leaves
// `sub $SIZE, %rsp; mov %rbp, PLACE(%rsp); mov %rsp, %rbp; add $PLACE, %rbp`. All of that must
// match, since SBCL prepares a call with the two moves alone.
static bool find_edge(const struct code *code, struct instruction next, bool fp_is_sp,
                      struct edge *edge)
{
    int64_t word = code->word_size, place = constant_added(&next, ZYDIS_REGISTER_RBP);
    *edge = (struct edge){0};
    if (next.info.meta.category == ZYDIS_CATEGORY_RET ||
        (next.info.mnemonic == ZYDIS_MNEMONIC_PUSH && has_operand(&next, 0, ZYDIS_REGISTER_RBP)))
        return true;
    if (is_move(&next, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP)) {
        *edge = (struct edge){place_of_record(code, &next) + word, true};
        return true;
    }
    if (place > 0) {
        *edge = (struct edge){place + word, true};
        return fp_is_sp;
    }
    int64_t lowering = constant_added(&next, ZYDIS_REGISTER_RSP);
    if ((lowering < 0 && !code_decode(code, next.end, &next)) || !stores_fp_on_stack(&next))
        return false;
    place = next.operands[0].mem.disp.value;
    edge->offset = lowering + place + word;
    return place > 0 && edge->offset >= 0 && code_decode(code, next.end, &next) &&
           is_move(&next, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP) &&
           place_of_record(code, &next) == place;
}

bool x86_analyse_edge(const struct code *code, uint64_t address, bool fp_is_sp, struct rule *rule)
{
    int32_t word = code->word_size;
    unsigned sp = word == 8 ? X86_64_SP : X86_SP, fp = word == 8 ? X86_64_BP : X86_BP;
    struct instruction next = {.end = address};
    // A branch that is not taken stays on the same side of the edge as one that is.
    uint64_t if_taken = 0;
    while (code_decode(code, next.end, &next)) {
        struct edge edge;
        if (find_edge(code, next, fp_is_sp, &edge)) {
            *rule = (struct rule){.method = UNSPOOL_METHOD_ANALYSIS,
                                  .cfa = location_value(sp, edge.offset + word),
                                  .return_address = location_memory(BASE_CFA, -word)};
            if (edge.has_saved_fp)
                rule->registers[fp] = location_memory(BASE_CFA, -2 * word);
            return true;
        }
        if (uses_frame(&next))
            break;
        if (next.info.meta.category == ZYDIS_CATEGORY_COND_BR)
            instruction_target(&next, &if_taken);
        if (instruction_falls_through(&next))
            continue;
        // Some prologues branch over a jump that leaves the function.
        if (if_taken < next.end)
            break;
        next.end = if_taken;
    }
    return false;
}

// The jump to the handler takes its stack pointer from cx. The overwriting is done by the last call
// but one before that; the last is a hook for debuggers.
static bool leads_to_handler(const struct code *code, uint64_t address, bool has_called,
                             unsigned branches)
{
    struct instruction next;
    for (unsigned i = 0; i < MAX_INSTRUCTIONS && code_decode(code, address, &next); i++) {
        ZydisInstructionCategory category = next.info.meta.category;
        uint64_t target;
        if (is_move(&next, ZYDIS_REGISTER_RSP, ZYDIS_REGISTER_RCX))
            return true;
        if (category == ZYDIS_CATEGORY_CALL && has_called)
            return false;
        has_called |= category == ZYDIS_CATEGORY_CALL;
        if (category != ZYDIS_CATEGORY_CALL && instruction_target(&next, &target) &&
            branches < MAX_BRANCHES && leads_to_handler(code, target, has_called, ++branches))
            return true;
        if (!instruction_falls_through(&next))
            break;
        address = next.end;
    }
    return false;
}

enum throw_stage x86_throw_stage(const struct code *code, uint64_t address, const struct rule *rule)
{
    // Only such a function saves ax and dx, which carry the exception, and not cx.
    const struct location *saved = rule->registers;
    if (rule->kind != RULE_CALL || saved[0].kind != LOCATION_MEMORY ||
        (saved[1].kind == LOCATION_MEMORY) == (saved[2].kind == LOCATION_MEMORY))
        return THROW_NONE;
    if (leads_to_handler(code, address, true, 0))
        return THROW_JUMPING;
    return leads_to_handler(code, address, false, 0) ? THROW_OVERWRITING : THROW_NONE;
}
