// SPDX-License-Identifier: LGPL-3.0-or-later
// Runs a CIE's and an FDE's instructions up to an address, which gives the rule there.
#include "unwind/dwarf_codes.h"
#include "entry.h"
#include "unwind/frame/expression.h"

enum {
    MAX_REMEMBERED_ROWS = 16 // compilers use one
};

struct row {
    struct rule rule;
    // They outlast a spell in which the CFA is an expression.
    uint64_t cfa_register;
    int32_t cfa_offset;
};

struct program {
    const struct cfi_table *table;
    const struct cie *cie;
    struct cursor code; // it also fails on an instruction that makes no sense
    uint64_t address;
    struct row row;
    struct rule initial;
    unsigned remembered_count;
    struct row remembered[MAX_REMEMBERED_ROWS];
};

// NULL for the registers that no walk needs, such as vectors.
static struct location *column(const struct program *program, struct rule *rule, uint64_t number)
{
    if (number == program->cie->return_column)
        return &rule->return_address;
    return number < UNSPOOL_REGISTER_COUNT ? &rule->registers[number] : NULL;
}

static void set_column(struct program *program, uint64_t number, struct location location)
{
    struct location *target = column(program, &program->row.rule, number);
    if (target)
        *target = location;
}

static void restore_column(struct program *program, uint64_t number)
{
    const struct location *initial = column(program, &program->initial, number);
    if (initial)
        set_column(program, number, *initial);
}

static int32_t scale(struct program *program, int64_t value, int64_t factor)
{
    int32_t product;
    if (__builtin_mul_overflow(value, factor, &product))
        cursor_fail(&program->code);
    return product;
}

static int32_t read_offset(struct program *program)
{
    return scale(program, cursor_uleb128(&program->code), 1);
}

static int32_t read_factored(struct program *program, bool is_signed)
{
    return scale(program, cursor_leb128(&program->code, is_signed), program->cie->data_alignment);
}

static struct location read_expression(struct program *program, enum location_kind kind)
{
    uint64_t size = cursor_uleb128(&program->code);
    if (size > UINT16_MAX)
        cursor_fail(&program->code);
    struct cursor expression = cursor_split(&program->code, size);
    return expression_to_location(expression, kind);
}

// A register that we never know has a number all the same: one that no base has.
static struct location in_register(uint64_t number, int32_t offset)
{
    return location_value(number < UNSPOOL_REGISTER_COUNT ? number : UINT8_MAX, offset);
}

// For the instructions whose first operand is a register's number.
static struct location read_location(struct program *program, uint8_t opcode)
{
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        return location_memory(BASE_CFA, read_factored(program, opcode != DW_CFA_offset_extended));
    case DW_CFA_GNU_negative_offset_extended:
        return location_memory(BASE_CFA, scale(program, read_factored(program, false), -1));
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        return location_value(BASE_CFA, read_factored(program, opcode != DW_CFA_val_offset));
    case DW_CFA_register:
        return in_register(cursor_uleb128(&program->code), 0);
    case DW_CFA_expression:
        return read_expression(program, LOCATION_AT_EXPRESSION);
    case DW_CFA_val_expression:
        return read_expression(program, LOCATION_EXPRESSION);
    case DW_CFA_undefined:
        return location_undefined();
    case DW_CFA_same_value:
        break;
    default:
        cursor_fail(&program->code);
    }
    return (struct location){.kind = LOCATION_SAME};
}

static void define_cfa(struct program *program, uint8_t opcode)
{
    struct row *row = &program->row;
    bool has_register = opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf;
    if (has_register)
        row->cfa_register = cursor_uleb128(&program->code);
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        row->cfa_offset = read_offset(program);
    else if (opcode != DW_CFA_def_cfa_register)
        row->cfa_offset = read_factored(program, true);
    row->rule.cfa = in_register(row->cfa_register, row->cfa_offset);
    if (row->cfa_offset > row->rule.deepest_frame)
        row->rule.deepest_frame = row->cfa_offset < UINT16_MAX ? row->cfa_offset : UINT16_MAX;
}

static void advance(struct program *program, uint64_t delta)
{
    program->address += delta * program->cie->code_alignment;
}

// A large function has many epilogues, each between a remember_state and a restore_state, which
// undoes it. This passes over one that ends before `target`, if it has only the usual instructions.
static bool skip_epilogue(struct program *program, uint64_t target)
{
    struct cursor code = program->code;
    uint64_t address = program->address;
    while (cursor_left(&code) && address <= target) {
        uint8_t byte = cursor_u8(&code), operand = byte & 0x3f;
        if (byte - operand == DW_CFA_advance_loc) {
            address += operand * program->cie->code_alignment;
        } else if (byte == DW_CFA_def_cfa_offset || byte == DW_CFA_def_cfa) {
            if (byte == DW_CFA_def_cfa)
                cursor_uleb128(&code);
            if (cursor_uleb128(&code) > INT32_MAX)
                return false;
        } else if (byte == DW_CFA_restore_state) {
            program->code = code;
            program->address = address;
            return true;
        } else if (byte - operand != DW_CFA_restore) {
            return false;
        }
    }
    return false;
}

static void run_extended(struct program *program, uint8_t opcode, uint64_t target)
{
    struct cursor *code = &program->code;
    switch (opcode) {
    case DW_CFA_nop:
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb128(code);
        break;
    case DW_CFA_set_loc:
        program->address = cfi_read_pointer(program->table->arch, &program->table->section, code,
                                            program->cie->pointer_encoding);
        break;
    case DW_CFA_advance_loc1:
        advance(program, cursor_u8(code));
        break;
    case DW_CFA_advance_loc2:
        advance(program, cursor_u16(code));
        break;
    case DW_CFA_advance_loc4:
        advance(program, cursor_u32(code));
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        define_cfa(program, opcode);
        break;
    case DW_CFA_def_cfa_expression:
        program->row.rule.cfa = read_expression(program, LOCATION_EXPRESSION);
        break;
    case DW_CFA_remember_state:
        if (program->remembered_count == MAX_REMEMBERED_ROWS)
            cursor_fail(code);
        else if (!skip_epilogue(program, target))
            program->remembered[program->remembered_count++] = program->row;
        break;
    case DW_CFA_restore_state:
        if (program->remembered_count > 0)
            program->row = program->remembered[--program->remembered_count];
        else
            cursor_fail(code);
        break;
    case DW_CFA_restore_extended:
        restore_column(program, cursor_uleb128(code));
        break;
    default: {
        if (opcode >= DW_CFA_lo_user &&
            arch_ignores(program->table->arch->ignored_cfa_opcodes, opcode))
            break;
        uint64_t number = cursor_uleb128(code);
        set_column(program, number, read_location(program, opcode));
    }
    }
}

static bool run(struct program *program, struct cursor code, uint64_t target)
{
    program->code = code;
    while (cursor_left(&program->code) && program->address <= target) {
        uint8_t byte = cursor_u8(&program->code);
        uint8_t operand = byte & 0x3f;
        switch (byte - operand) {
        case DW_CFA_advance_loc:
            advance(program, operand);
            break;
        case DW_CFA_offset:
            set_column(program, operand, read_location(program, DW_CFA_offset_extended));
            break;
        case DW_CFA_restore:
            restore_column(program, operand);
            break;
        default:
            run_extended(program, byte, target);
        }
    }
    return !program->code.failed;
}

bool cfi_run(const struct cfi_table *table, const struct fde *fde, uint64_t address,
             struct rule *rule)
{
    struct program program; // mostly `remembered`, which is too large to clear each time
    program.table = table;
    program.cie = &fde->cie;
    program.address = fde->start;
    program.remembered_count = 0;
    program.row = (struct row){0};
    program.initial = program.row.rule;
    if (!run(&program, fde->cie.instructions, address))
        return false;
    program.initial = program.row.rule;
    if (!run(&program, fde->instructions, address))
        return false;

    *rule = program.row.rule;
    rule->kind = fde->cie.is_signal_frame ? RULE_SIGNAL : RULE_CALL;
    rule->method = UNSPOOL_METHOD_CFI;
    if (rule->return_address.kind == LOCATION_SAME)
        rule->return_address = in_register(fde->cie.return_column, 0);
    return rule->cfa.kind != LOCATION_SAME || rule_is_root(rule);
}
