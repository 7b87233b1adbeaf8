// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/dwarf/lines.h"

#include <dwarf.h>

struct line_header {
    uint8_t instruction_size;
    int8_t line_base;
    uint8_t line_range, opcode_base;
    struct cursor operand_counts; // of the standard opcodes
    struct cursor tables;         // of directories and files
    uint8_t version, offset_size;
};

struct line_machine {
    struct line_header header;
    uint64_t code_start;
    line_visitor *visit;
    void *context;

    uint64_t address;
    uint32_t file, line;
    bool has_row, is_discarded; // of this sequence
    struct line_row row;        // the last, which ends where the next one starts
};

// Leaves `program` with the opcodes.
static bool read_header(struct cursor *program, struct line_header *header)
{
    uint64_t length = cursor_u32(program);
    bool is_64_bit = length == UINT32_MAX;
    *program = cursor_split(program, is_64_bit ? cursor_u64(program) : length);
    uint16_t version = cursor_u16(program);
    cursor_take(program, version >= 5 ? 2 : 0); // the sizes of an address and of a segment
    struct cursor fields =
        cursor_split(program, is_64_bit ? cursor_u64(program) : cursor_u32(program));
    header->instruction_size = cursor_u8(&fields);
    cursor_take(&fields, version >= 4 ? 2 : 1); // operations in an instruction; default_is_stmt
    header->line_base = (int8_t)cursor_u8(&fields);
    header->line_range = cursor_u8(&fields);
    header->opcode_base = cursor_u8(&fields);
    header->operand_counts = cursor_split(&fields, header->opcode_base - 1);
    header->tables = fields;
    header->version = version;
    header->offset_size = is_64_bit ? 8 : 4;
    return !fields.failed && version >= 2 && version <= 5 && header->line_range;
}

static void begin_sequence(struct line_machine *machine)
{
    machine->address = 0;
    machine->file = machine->line = 1;
    machine->has_row = machine->is_discarded = false;
}

static void add_row(struct line_machine *machine)
{
    struct line_row *row = &machine->row;
    row->end = machine->address;
    if (!machine->has_row) {
        row->first_file = machine->file;
        row->first_line = machine->line;
    } else if (!machine->is_discarded && row->start < row->end) {
        machine->visit(machine->context, row);
    }
    machine->has_row = true;
    row->start = machine->address;
    row->file = machine->file;
    row->line = machine->line;
}

static void set_address(struct line_machine *machine, struct cursor operand)
{
    bool is_64_bit = cursor_left(&operand) >= sizeof(uint64_t);
    machine->address = is_64_bit ? cursor_u64(&operand) : cursor_u32(&operand);
    machine->is_discarded |= machine->address < machine->code_start ||
                             machine->address >= (is_64_bit ? UINT64_MAX : UINT32_MAX) - 1;
}

static void run_extended(struct line_machine *machine, struct cursor *program)
{
    struct cursor operation = cursor_split(program, cursor_uleb128(program));
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == DW_LNE_set_address) {
        set_address(machine, operation);
    } else if (opcode == DW_LNE_end_sequence) {
        add_row(machine);
        begin_sequence(machine);
    }
}

static void run_standard(struct line_machine *machine, uint8_t opcode, struct cursor *program)
{
    const struct line_header *header = &machine->header;
    struct cursor count = cursor_slice(header->operand_counts, opcode - 1, 1);
    switch (opcode) {
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_advance_pc:
        machine->address += cursor_uleb128(program) * header->instruction_size;
        break;
    case DW_LNS_advance_line:
        machine->line += (uint32_t)cursor_sleb128(program);
        break;
    case DW_LNS_set_file:
        machine->file = cursor_uleb128(program);
        break;
    case DW_LNS_const_add_pc:
        machine->address +=
            (UINT8_MAX - header->opcode_base) / header->line_range * header->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        machine->address += cursor_u16(program);
        break;
    default:
        for (unsigned left = cursor_u8(&count); left; left--)
            cursor_uleb128(program);
    }
}

bool line_program_run(struct cursor program, uint64_t code_start, line_visitor *visit,
                      void *context)
{
    struct line_machine machine = {.code_start = code_start, .visit = visit, .context = context};
    const struct line_header *header = &machine.header;
    if (!read_header(&program, &machine.header))
        return false;
    begin_sequence(&machine);
    while (cursor_left(&program)) {
        uint8_t opcode = cursor_u8(&program);
        if (opcode >= header->opcode_base) {
            unsigned step = opcode - header->opcode_base;
            machine.address += step / header->line_range * header->instruction_size;
            machine.line += header->line_base + step % header->line_range;
            add_row(&machine);
        } else if (opcode) {
            run_standard(&machine, opcode, &program);
        } else {
            run_extended(&machine, &program);
        }
    }
    return !program.failed;
}

static struct cursor take_field(struct cursor *tables, uint64_t form, uint8_t offset_size)
{
    switch (form) {
    case DW_FORM_string:
        cursor_string(tables);
        break;
    case DW_FORM_udata:
    case DW_FORM_strx:
        cursor_uleb128(tables);
        break;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
        return cursor_split(tables, offset_size);
    case DW_FORM_block:
        return cursor_split(tables, cursor_uleb128(tables));
    case DW_FORM_data1:
        return cursor_split(tables, 1);
    case DW_FORM_data2:
        return cursor_split(tables, 2);
    case DW_FORM_data4:
        return cursor_split(tables, 4);
    case DW_FORM_data8:
        return cursor_split(tables, 8);
    case DW_FORM_data16:
        return cursor_split(tables, MD5_SIZE);
    default:
        cursor_fail(tables);
    }
    return (struct cursor){0};
}

// Steps over a table of directories or files, and returns the MD5 in one entry, or NULL.
static const uint8_t *scan_table(struct cursor *tables, uint8_t offset_size, uint64_t wanted)
{
    unsigned field_count = cursor_u8(tables);
    const struct cursor formats = *tables;
    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_uleb128(tables);
    uint64_t count = cursor_uleb128(tables);
    for (uint64_t entry = 0; entry < count && field_count && !tables->failed; entry++) {
        struct cursor format = formats;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = cursor_uleb128(&format);
            struct cursor field = take_field(tables, cursor_uleb128(&format), offset_size);
            if (entry == wanted && content == DW_LNCT_MD5)
                return cursor_take(&field, MD5_SIZE);
        }
    }
    return NULL;
}

const uint8_t *line_program_md5(struct cursor program, uint32_t file)
{
    static const uint8_t none[MD5_SIZE]; // what an assembler gives a file that came without one
    struct line_header header;
    if (!read_header(&program, &header) || header.version < 5)
        return NULL;
    scan_table(&header.tables, header.offset_size, UINT64_MAX);
    const uint8_t *md5 = scan_table(&header.tables, header.offset_size, file);
    return md5 && memcmp(md5, none, MD5_SIZE) != 0 ? md5 : NULL;
}
