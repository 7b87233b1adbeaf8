// SPDX-License-Identifier: LGPL-3.0-or-later
// Turns an ORC entry of any format into a rule.
#include "orc.h"

#include "registers.h"

#include <elf.h>

enum base {
    BAD_BASE,
    NO_BASE,
    CALLER_SP,
    AT_SP,
    AT_BP,
    AX,
    DX,
    DI,
    BP,
    SP,
    R10,
    R13,
};

enum type {
    BAD_TYPE,
    GAP,
    END_OF_STACK,
    CALL,
    ALL_REGISTERS,   // the CFA points at a struct pt_regs
    INTERRUPT_FRAME, // or at just the five words that the processor pushed
};

struct fields {
    int16_t sp_offset, bp_offset;
    enum base sp_base, bp_base;
    enum type type;
    bool is_interrupted; // the next address is not a return address
};

static struct fields decode(uint64_t entry)
{
    static const uint8_t old_bases[16] = {NO_BASE, CALLER_SP, DX,  DI,    BP,
                                          SP,      R10,       R13, AT_BP, AT_SP};
    static const uint8_t new_bases[16] = {NO_BASE, AX,  DX,        SP,    BP,   DI,
                                          R10,     R13, CALLER_SP, AT_SP, AT_BP};
    static const uint8_t old_types[4] = {CALL, ALL_REGISTERS, INTERRUPT_FRAME};
    static const uint8_t new_types[8] = {GAP, END_OF_STACK, CALL, ALL_REGISTERS, INTERRUPT_FRAME};

    enum orc_format format = entry >> 56;
    uint16_t bits = entry >> 32;
    const uint8_t *bases = format == ORC_FORMAT_7_1 ? new_bases : old_bases;
    struct fields fields = {
        .sp_offset = (int16_t)entry,
        .bp_offset = (int16_t)(entry >> 16),
        .sp_base = bases[bits & 15],
        .bp_base = bases[bits >> 4 & 15],
    };
    if (format == ORC_FORMAT_6_4 || format == ORC_FORMAT_7_1) {
        fields.type = new_types[bits >> 8 & 7];
        fields.is_interrupted = bits >> 11 & 1;
    } else if (format == ORC_FORMAT_4_14 || format == ORC_FORMAT_6_3) {
        bool has_signal_bit = format == ORC_FORMAT_6_3;
        fields.type = old_types[bits >> 8 & 3];
        fields.is_interrupted = has_signal_bit ? bits >> 10 & 1 : fields.type != CALL;
        if (fields.sp_base == NO_BASE)
            fields.type = bits >> (has_signal_bit ? 11 : 10) & 1 ? END_OF_STACK : GAP;
    }
    return fields;
}

static bool is_gap(uint64_t entry)
{
    return decode(entry).type == GAP;
}

// Before Linux 6.4, code that cannot be unwound, such as a retpoline, is marked as the end of the
// stack too. Only a return address proves a true end, since such code calls nothing.
static uint64_t when_interrupted(uint64_t entry)
{
    enum orc_format format = entry >> 56;
    bool is_doubtful = format < ORC_FORMAT_6_4 && decode(entry).type == END_OF_STACK;
    return is_doubtful ? entry >> 48 << 48 : entry; // six zero bytes are a gap
}

static bool locate_cfa(const struct fields *fields, struct location *cfa)
{
    static const uint8_t registers[] = {
        [AX] = X86_64_AX, [DX] = X86_64_DX,   [DI] = X86_64_DI,   [BP] = X86_64_BP,
        [SP] = X86_64_SP, [R10] = X86_64_R10, [R13] = X86_64_R13,
    };
    if (fields->sp_base >= AX) {
        *cfa = location_value(registers[fields->sp_base], fields->sp_offset);
    } else if (fields->sp_base == AT_BP) {
        *cfa = location_memory(X86_64_BP, fields->sp_offset);
    } else if (fields->sp_base == AT_SP) {
        // A change of stack: the top word of the new one holds the old stack pointer.
        *cfa = location_memory(X86_64_SP, 0);
        cfa->addend = fields->sp_offset;
    } else {
        return false;
    }
    return true;
}

// Of the registers that an entry can be based on, where struct pt_regs has each.
static const struct {
    uint8_t number, offset;
} saved_registers[] = {
    {X86_64_R13, 16}, {X86_64_BP, 32}, {X86_64_R10, 56},
    {X86_64_AX, 80},  {X86_64_DX, 96}, {X86_64_DI, 112},
};

enum {
    SAVED_REGISTER_COUNT = sizeof saved_registers / sizeof *saved_registers,
    INTERRUPT_FRAME_IN_REGISTERS = 128,
    SP_IN_INTERRUPT_FRAME = 24,
};

static void describe_call(const struct fields *fields, struct rule *rule)
{
    rule->kind = fields->is_interrupted ? RULE_SIGNAL : RULE_CALL;
    rule->return_address = location_memory(BASE_CFA, -8);
    // ORC follows no register but bp through a function.
    for (unsigned i = 0; i < SAVED_REGISTER_COUNT; i++)
        if (saved_registers[i].number != X86_64_BP)
            rule->registers[saved_registers[i].number] = location_undefined();
}

static void describe_kernel_entry(const struct fields *fields, struct rule *rule)
{
    int32_t frame = 0;
    if (fields->type == ALL_REGISTERS) {
        frame = INTERRUPT_FRAME_IN_REGISTERS;
        for (unsigned i = 0; i < SAVED_REGISTER_COUNT; i++)
            rule->registers[saved_registers[i].number] =
                location_memory(BASE_CFA, saved_registers[i].offset);
    }
    rule->kind = fields->is_interrupted ? RULE_KERNEL_ENTRY : RULE_KERNEL_TRAP;
    rule->return_address = location_memory(BASE_CFA, frame);
    rule->registers[X86_64_SP] = location_memory(BASE_CFA, frame + SP_IN_INTERRUPT_FRAME);
}

static bool find_rule(uint64_t entry, struct rule *rule)
{
    struct fields fields = decode(entry);
    if (fields.type == GAP || fields.type == END_OF_STACK) {
        rule_set_stop(rule, fields.type == GAP ? UNSPOOL_STOP_NO_INFO : UNSPOOL_STOP_ROOT);
        return true;
    }
    if (fields.type == BAD_TYPE || !locate_cfa(&fields, &rule->cfa))
        return false;
    if (fields.type == CALL)
        describe_call(&fields, rule);
    else
        describe_kernel_entry(&fields, rule);

    if (fields.bp_base == CALLER_SP || fields.bp_base == BP)
        rule->registers[X86_64_BP] =
            location_memory(fields.bp_base == BP ? X86_64_BP : BASE_CFA, fields.bp_offset);
    else if (fields.bp_base != NO_BASE)
        return false;
    return true;
}

static bool is_user_mode(uint64_t code_segment)
{
    const unsigned privilege_level = 3;
    return code_segment & privilege_level;
}

const struct orc_operations x86_64_orc = {
    .entry_size = 6,
    .relocation = R_X86_64_PC32,
    .identify = orc_identify,
    .is_gap = is_gap,
    .when_interrupted = when_interrupted,
    .find_rule = find_rule,
    .is_user_mode = is_user_mode,
};
