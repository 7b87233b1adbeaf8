// SPDX-License-Identifier: LGPL-3.0-or-later
// Instruction analysis for generated x86 code. That has no symbols and no GOT, and it may keep its
// return address elsewhere than at the end of its frame.
#include "closure.h"
#include "layout.h"
#include "operands.h"
#include "x86.h"

enum {
    PROLOGUE_REACH = 16 << 10, // bytes before the address
    PROLOGUES_TRIED = 3,
};

static void make_rule(const struct code *code, const struct layout *layout,
                      struct value return_address, struct rule *rule)
{
    *rule = (struct rule){.method = UNSPOOL_METHOD_ANALYSIS,
                          .cfa = value_location(code, layout->cfa),
                          .return_address = value_location(code, return_address)};
    for (unsigned number = 0; number < X86_REGISTERS; number++)
        if (register_is_callee_saved(code->word_size, number) &&
            !value_equal(layout->saved[number], value_initial(number)))
            rule->registers[dwarf_number(code, number)] =
                value_location(code, layout->saved[number]);
}

static bool read_return(const struct code *code, const struct path *path,
                        const struct instruction *ret, struct rule *rule)
{
    struct value slot = path->state.registers[X86_SP];
    struct value target = state_load(&path->state, slot);
    struct layout layout = {.cfa = value_add(slot, code->word_size)};
    if (layout.cfa.kind != VALUE_REGISTER || !path_is_aligned_with(path, layout.cfa) ||
        (target.kind != VALUE_LOADED && !value_equal(target, value_initial(target.base))))
        return false;
    if (ret->info.operand_count_visible)
        layout.cfa = value_add(layout.cfa, ret->operands[0].imm.value.s & UINT16_MAX);
    memcpy(layout.saved, path->state.registers, sizeof layout.saved);
    make_rule(code, &layout, target, rule);
    return rule->cfa.kind == LOCATION_VALUE;
}

static bool rule_from_return(const struct code *code, uint64_t address, struct rule *rule)
{
    struct search *search = search_new(code, address);
    const struct path *path;
    const struct instruction *instruction;
    bool found = false, loads_sp = false;
    while (search && !found && search_next(search, &path, &instruction)) {
        if (instruction->info.mnemonic != ZYDIS_MNEMONIC_RET)
            continue;
        found = read_return(code, path, instruction, rule);
        struct value sp = path->state.registers[X86_SP];
        loads_sp |= sp.kind == VALUE_LOADED && sp.base == X86_SP;
    }
    search_free(search);
    // The end of the frame is kept in it, as when a stub has saved all registers.
    struct layout layout;
    if (found || !loads_sp || !layout_from_exit(code, address, &layout))
        return found;
    layout_to_rule(code, &layout, rule);
    return true;
}

// The size in a `sub $SIZE, %rsp`, which is taken; or 0.
static uint32_t take_lowering(struct cursor *bytes)
{
    const uint8_t rex_w = 0x48, with_byte = 0x83, with_word = 0x81, from_sp = 0xec;
    uint8_t prefix = cursor_u8(bytes), opcode = cursor_u8(bytes);
    if (prefix != rex_w || cursor_u8(bytes) != from_sp)
        return 0;
    return opcode == with_byte ? cursor_u8(bytes) : opcode == with_word ? cursor_u32(bytes) : 0;
}

static bool starts_frame_record(const struct code *code, uint64_t address)
{
    return code_matches(code, address, "\x55\x48\x89\xe5", 4) ||
           code_matches(code, address, "\x55\x48\x8b\xec", 4);
}

// Only the prologues that save %rbp first are told from other bytes.
static bool is_prologue(const struct code *code, uint64_t address, struct cursor bytes)
{
    const uint8_t push_bp = 0x55;
    const uint32_t store_bp_on_stack = 0x246c8948;
    struct cursor rest = bytes;
    if (cursor_u8(&rest) == push_bp)
        return take_lowering(&rest) || starts_frame_record(code, address);
    uint32_t size = take_lowering(&bytes);
    return size && cursor_u32(&bytes) == store_bp_on_stack && cursor_u8(&bytes) == size - 8;
}

static bool rule_from_entry(const struct code *code, uint64_t entry,
                            const struct instruction *instruction, struct rule *rule)
{
    struct layout layout;
    if (!layout_from_entry(code, entry, instruction->end - 1, &layout) || layout.is_root ||
        layout.cfa.kind != VALUE_REGISTER)
        return false;
    struct value return_address = value_add(layout.cfa, -code->word_size);
    return_address.kind = VALUE_LOADED;
    if (layout.cfa.base == X86_BP)
        *rule = *arch_x86_64.frame_record;
    else if (starts_frame_record(code, entry))
        return false; // an interpreter's frame may begin well above its record
    else
        make_rule(code, &layout, return_address, rule);
    return true;
}

// A function may have no way to a return, as when its compiler has never seen its loop end. A
// prologue that lies before it counts if the code leads from there to the instruction.
static bool rule_from_prologue(const struct code *code, const struct instruction *instruction,
                               struct rule *rule)
{
    uint64_t start = instruction->address;
    for (unsigned tried = 0; tried < PROLOGUES_TRIED; start--) {
        struct cursor bytes = code_from(code, start);
        if (instruction->address - start > PROLOGUE_REACH || !cursor_left(&bytes))
            break;
        if (!is_prologue(code, start, bytes))
            continue;
        if (rule_from_entry(code, start, instruction, rule))
            return true;
        tried++;
    }
    return false;
}

static bool rule_from_dispatch(const struct code *code, uint64_t address, struct rule *rule)
{
    struct dispatch dispatch;
    if (code->aligns_all_calls || !x86_find_dispatch(code, address, &dispatch))
        return false;
    *rule = (struct rule){.kind = RULE_UNKNOWN,
                          .method = UNSPOOL_METHOD_ANALYSIS,
                          .cfa = location_value(dwarf_number(code, X86_SP), dispatch.sp_rise),
                          .return_address = location_memory(dispatch.pointer, 0)};
    return true;
}

// An interpreter pushes a return address by hand. The code there starts by loading the stack
// pointer from its frame, which shows that it has a frame pointer.
static bool reloads_sp(const struct code *code, uint64_t address)
{
    struct instruction load, next;
    if (!code_decode(code, address, &load) || load.info.mnemonic != ZYDIS_MNEMONIC_MOV ||
        load.operands[1].type != ZYDIS_OPERAND_TYPE_MEMORY ||
        load.operands[1].mem.base != ZYDIS_REGISTER_RBP)
        return false;
    return has_operand(&load, 0, ZYDIS_REGISTER_RSP) ||
           (code_decode(code, load.end, &next) && next.info.mnemonic == ZYDIS_MNEMONIC_LEA &&
            has_operand(&next, 0, ZYDIS_REGISTER_RSP) &&
            next.operands[1].mem.base == ZYDIS_REGISTER_RBP);
}

static bool rule_in_closure_trampoline(const struct code *code, uint64_t address, struct rule *rule)
{
    struct layout layout;
    if (!layout_in_closure_trampoline(code, address, &layout))
        return false;
    layout_to_rule(code, &layout, rule);
    return true;
}

bool x86_analyse_generated(const struct code *code, struct pc pc, struct rule *rule)
{
    struct instruction instruction;
    bool is_64_bit = code->word_size == 8;
    if ((pc.is_interrupted ? code_decode : code_decode_call_before)(code, pc.value, &instruction))
        return rule_from_return(code, instruction.address, rule) ||
               rule_in_closure_trampoline(code, instruction.address, rule) ||
               (is_64_bit && rule_from_prologue(code, &instruction, rule)) ||
               rule_from_dispatch(code, instruction.address, rule);
    *rule = *arch_x86_64.frame_record;
    return is_64_bit && reloads_sp(code, pc.value);
}
