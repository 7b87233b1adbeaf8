// SPDX-License-Identifier: LGPL-3.0-or-later
// What a few x86 instructions show, at the edges of a function that keeps a frame pointer.
#include "operands.h"
#include "unwind/arch/visit.h"
#include "x86.h"

enum {
    MAX_INSTRUCTIONS = 64,
    MAX_BRANCHES = 6,
    FOLLOWED_WORDS = 64,
    LARGEST_FRAME = 1 << 20,
};

static bool uses_fp(const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (has_operand(instruction, i, ZYDIS_REGISTER_RBP) ||
            (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
             whole_register(operand->mem.base) == ZYDIS_REGISTER_RBP))
            return true;
    }
    return false;
}

static bool writes(const struct instruction *instruction, ZydisRegister name)
{
    for (unsigned i = 0; i < instruction->info.operand_count; i++)
        if (has_operand(instruction, i, name) &&
            instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return true;
    return false;
}

static bool pushes_fp(const struct instruction *instruction)
{
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_PUSH &&
           has_operand(instruction, 0, ZYDIS_REGISTER_RBP);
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
static bool find_prologue(const struct code *code, struct instruction next, bool fp_is_sp,
                          struct edge *edge)
{
    int64_t word = code->word_size, place = constant_added(&next, ZYDIS_REGISTER_RBP);
    *edge = (struct edge){0};
    if (pushes_fp(&next))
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

struct edge_search {
    const struct code *code;
    bool fp_is_sp;
    bool is_unsteady; // some way has moved the stack pointer, or may have returned through a
                      // register
    unsigned pending_count, seen_count;
    uint64_t pending[MAX_BRANCHES];
    uint64_t seen[MAX_INSTRUCTIONS];
};

// 0 where it is not known.
static int32_t rise_of_sp(const struct code *code, const struct instruction *instruction)
{
    switch (instruction->info.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        return -code->word_size;
    case ZYDIS_MNEMONIC_POP:
        return has_operand(instruction, 0, ZYDIS_REGISTER_RSP) ? 0 : code->word_size;
    default:
        return (int32_t)constant_added(instruction, ZYDIS_REGISTER_RSP);
    }
}

// One way on from the sampled address. Some runtimes take the return address off the stack, to add
// or drop words beneath it, so it notes where values came from.
struct way {
    bool has_moved, has_lost_height;
    int32_t height;       // of the stack pointer, above the sample's
    uint64_t overwritten; // a bit for each of the first words above the sample's stack pointer
    uint32_t copies;      // the registers that were loaded from the stack, but not by a pop
    struct location top;  // what was pushed, if that was the last thing done to the stack
    struct location registers[X86_REGISTERS];
};

// The number of a general register, or -1.
static int number_of(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return -1;
    int number = (int)whole_register(operand->reg.value) - ZYDIS_REGISTER_RAX;
    return number >= 0 && number < X86_REGISTERS ? number : -1;
}

static struct location value_in(const struct code *code, const struct way *way, int number)
{
    if (number < 0)
        return location_undefined();
    return way->registers[number].kind == LOCATION_SAME
               ? location_value(dwarf_number(code, number), 0)
               : way->registers[number];
}

// 0 for a word that is not followed.
static uint64_t bit_of_word(const struct code *code, int64_t height)
{
    int64_t index = height / code->word_size;
    return height >= 0 && index < FOLLOWED_WORDS ? UINT64_C(1) << index : 0;
}

static struct location top_of_stack(const struct code *code, const struct way *way)
{
    if (way->top.kind != LOCATION_SAME)
        return way->top;
    return way->has_lost_height || !(bit_of_word(code, way->height) & ~way->overwritten)
               ? location_undefined()
               : location_memory(dwarf_number(code, X86_SP), way->height);
}

static bool is_top_of_stack(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           whole_register(operand->mem.base) == ZYDIS_REGISTER_RSP &&
           operand->mem.index == ZYDIS_REGISTER_NONE && !operand->mem.disp.value;
}

static void run(const struct code *code, const struct instruction *instruction, struct way *way)
{
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    int first = number_of(&instruction->operands[0]);
    bool copies_top = mnemonic == ZYDIS_MNEMONIC_MOV && is_top_of_stack(&instruction->operands[1]);
    for (unsigned i = 0; i < instruction->info.operand_count; i++) {
        int number = number_of(&instruction->operands[i]);
        if (number < 0 || !(instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        bool takes_top = (mnemonic == ZYDIS_MNEMONIC_POP || copies_top) && number == first;
        way->registers[number] = takes_top ? top_of_stack(code, way) : location_undefined();
        way->copies = (way->copies & ~(1U << number)) | (uint32_t)copies_top << number;
    }
    const ZydisDecodedOperand *to = &instruction->operands[0];
    if (to->type == ZYDIS_OPERAND_TYPE_MEMORY && to->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
        whole_register(to->mem.base) == ZYDIS_REGISTER_RSP) {
        way->overwritten |= bit_of_word(code, way->height + to->mem.disp.value);
        if (!to->mem.disp.value)
            way->top = location_undefined();
    }
    if (!writes(instruction, ZYDIS_REGISTER_RSP))
        return;
    int32_t rise = rise_of_sp(code, instruction);
    way->has_moved = true;
    way->has_lost_height |= !rise;
    way->height += rise;
    way->top = (struct location){0};
    if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
        way->top = value_in(code, way, first);
        way->overwritten |= bit_of_word(code, way->height);
    }
}

static enum frame_side outside(const struct code *code, struct edge edge, struct rule *rule)
{
    int32_t word = code->word_size;
    *rule = (struct rule){.method = UNSPOOL_METHOD_ANALYSIS,
                          .cfa = location_value(dwarf_number(code, X86_SP), edge.offset + word),
                          .return_address = location_memory(BASE_CFA, -word)};
    if (edge.has_saved_fp)
        rule->registers[dwarf_number(code, X86_BP)] = location_memory(BASE_CFA, -2 * word);
    return SIDE_OUTSIDE;
}

// For a return address that is not used where it lies.
static enum frame_side outside_at(const struct code *code, struct location place, struct rule *rule)
{
    if (place.kind == LOCATION_UNDEFINED)
        return SIDE_UNKNOWN;
    bool is_on_stack = place.kind == LOCATION_MEMORY;
    outside(code, (struct edge){.offset = is_on_stack ? place.offset : -code->word_size}, rule);
    rule->return_address = place;
    return SIDE_OUTSIDE;
}

// A switch jumps through a table, or through a register that no calling convention names.
static enum frame_side judge_indirect_jump(const struct code *code, const struct way *way,
                                           const ZydisDecodedOperand *target, struct rule *rule)
{
    struct location value = value_in(code, way, number_of(target));
    if (value.kind == LOCATION_MEMORY)
        return way->copies >> number_of(target) & 1 ? SIDE_UNKNOWN : outside_at(code, value, rule);
    bool is_tail_call = target->type == ZYDIS_OPERAND_TYPE_MEMORY
                            ? target->mem.index == ZYDIS_REGISTER_NONE
                            : number_of(target) == X86_CX;
    is_tail_call |= way->top.kind == LOCATION_MEMORY; // it has moved its return address
    return is_tail_call && outside_at(code, top_of_stack(code, way), rule) == SIDE_OUTSIDE
               ? SIDE_LEAVING
               : SIDE_UNKNOWN;
}

static enum frame_side judge_prologue(const struct code *code, const struct way *way,
                                      const struct instruction *first, struct edge edge,
                                      struct rule *rule)
{
    if (!way->has_moved)
        return outside(code, edge, rule);
    struct instruction second;
    bool is_prologue = pushes_fp(first) && code_decode(code, first->end, &second) &&
                       is_move(&second, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP);
    return is_prologue ? outside_at(code, top_of_stack(code, way), rule) : SIDE_UNKNOWN;
}

static enum frame_side follow(struct edge_search *search, uint64_t address, struct rule *rule)
{
    const struct code *code = search->code;
    struct instruction next;
    struct way way = {0};
    while (visit_once(search->seen, &search->seen_count, MAX_INSTRUCTIONS, address) &&
           code_decode(code, address, &next)) {
        ZydisInstructionCategory category = next.info.meta.category;
        struct edge edge;
        if (category == ZYDIS_CATEGORY_RET) {
            struct location top = top_of_stack(code, &way);
            return top.kind == LOCATION_MEMORY && way.top.kind == LOCATION_SAME
                       ? outside(code, (struct edge){.offset = top.offset}, rule)
                       : outside_at(code, top, rule);
        }
        if (find_prologue(code, next, search->fp_is_sp, &edge))
            return judge_prologue(code, &way, &next, edge, rule);
        if (category == ZYDIS_CATEGORY_CALL || uses_fp(&next))
            return SIDE_WITHIN;
        run(code, &next, &way);
        search->is_unsteady |= way.has_moved;
        uint64_t target;
        bool has_target = instruction_target(&next, &target);
        if (!has_target && category == ZYDIS_CATEGORY_UNCOND_BR) {
            search->is_unsteady |= number_of(&next.operands[0]) >= 0;
            return judge_indirect_jump(code, &way, &next.operands[0], rule);
        }
        if (!has_target && !instruction_falls_through(&next))
            break;
        address = instruction_falls_through(&next) ? next.end : target;
        // A branch that is not taken stays on the same side of the edge as one that is.
        if (has_target && target != address && !way.has_moved &&
            search->pending_count < MAX_BRANCHES)
            search->pending[search->pending_count++] = target;
    }
    return SIDE_UNKNOWN;
}

enum frame_side x86_analyse_edge(const struct code *code, uint64_t address, bool fp_is_sp,
                                 struct rule *rule)
{
    struct edge_search search = {code, fp_is_sp, .pending_count = 1, .pending = {address}};
    enum frame_side side = SIDE_UNKNOWN;
    while (side == SIDE_UNKNOWN && search.pending_count)
        side = follow(&search, search.pending[--search.pending_count], rule);
    struct instruction first;
    bool is_steady =
        side == SIDE_UNKNOWN && !search.is_unsteady && code_decode(code, address, &first);
    return is_steady ? SIDE_STEADY : side;
}

// For `mov %rsp, %rbp` and `lea PLACE(%rsp), %rbp`, how far above the stack pointer; otherwise -1.
static int64_t place_of_fp(const struct code *code, const struct instruction *instruction)
{
    const ZydisDecodedOperand *from = &instruction->operands[1];
    if (is_move(instruction, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP))
        return place_of_record(code, instruction);
    bool is_lea = instruction->info.mnemonic == ZYDIS_MNEMONIC_LEA &&
                  whole_register(from->mem.base) == ZYDIS_REGISTER_RSP &&
                  from->mem.index == ZYDIS_REGISTER_NONE;
    return is_lea ? from->mem.disp.value : -1;
}

// Its first write of the register must point that at the old value, just beneath the return
// address.
bool x86_sets_frame_pointer(const struct code *code, uint64_t start, uint64_t end)
{
    struct instruction next = {.end = start};
    int64_t depth = 0, word = code->word_size;
    bool is_saved = false;
    for (unsigned i = 0; i < MAX_INSTRUCTIONS; i++) {
        if (next.end >= end || !code_decode(code, next.end, &next))
            break;
        if (writes(&next, ZYDIS_REGISTER_RBP))
            return is_saved && place_of_fp(code, &next) == depth - word;
        depth -= rise_of_sp(code, &next);
        is_saved |= (pushes_fp(&next) && depth == word) ||
                    (stores_fp_on_stack(&next) && next.operands[0].mem.disp.value == depth - word);
    }
    return false;
}
