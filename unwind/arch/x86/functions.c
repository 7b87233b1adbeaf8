// SPDX-License-Identifier: LGPL-3.0-or-later
#include "functions.h"

#include <gelf.h>
#include <stdlib.h>

enum {
    MAX_GUESSED_SIZE = 16 * 1024,
    REFERENCE_DISTANCE = 128 * 1024, // a function without a symbol is used within its source file
    RUN_UP = 48,
    OPCODE_CALL = 0xe8,
    OPCODE_LEA = 0x8d,
};

static bool starts_function(Elf *elf, const GElf_Shdr *section, const GElf_Sym *symbol)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF)
        return false;
    // A cold part is entered with its function's frame in place.
    const char *name = elf_strptr(elf, section->sh_link, symbol->st_name);
    return name && !strstr(name, ".cold");
}

static void add_symbols(struct function_table *table, Elf *elf, Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
        return;
    Elf_Data *data = elf_getdata(section, NULL);
    size_t count = data ? data->d_size / gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT) : 0;
    struct function_range *ranges =
        count ? reallocarray(table->ranges, table->count + count, sizeof *ranges) : NULL;
    if (!ranges)
        return;
    table->ranges = ranges;
    GElf_Sym symbol;
    for (size_t i = 0; i < count && gelf_getsym(data, (int)i, &symbol); i++)
        if (starts_function(elf, &header, &symbol))
            ranges[table->count++] = (struct function_range){symbol.st_value, symbol.st_size};
}

static int compare_ranges(const void *left, const void *right)
{
    const struct function_range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->size > b->size) - (a->size < b->size);
}

struct function_table function_table_read(Elf *elf)
{
    struct function_table table = {0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        add_symbols(&table, elf, section);
    if (table.count)
        qsort(table.ranges, table.count, sizeof *table.ranges, compare_ranges);
    return table;
}

void function_table_clear(struct function_table *table)
{
    free(table->ranges);
    *table = (struct function_table){0};
}

bool function_table_find(const struct function_table *table, uint64_t address, uint64_t *start)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return false;
    // Assembly often gives no size.
    const struct function_range *range = &table->ranges[low - 1];
    *start = range->start;
    return address - range->start < (range->size ? range->size : MAX_GUESSED_SIZE);
}

// Decoding falls into step with the real instructions after a few wrong ones.
static bool is_opcode_at(const struct code *code, uint64_t address)
{
    uint64_t at = address - code->address < RUN_UP ? code->address : address - RUN_UP;
    struct instruction instruction;
    while (at <= address) {
        if (!code_decode(code, at, &instruction))
            at++;
        else if (instruction.end <= address)
            at = instruction.end;
        else
            return at + instruction.info.raw.prefix_count == address;
    }
    return false;
}

static void scan_references(const struct code *code, uint64_t address, uint8_t opcode,
                            struct function_guess *best)
{
    const uint8_t modrm_mask = 0xc7, rip_relative = 0x05;
    uint64_t before = address - code->address;
    uint64_t first = address - (before < REFERENCE_DISTANCE ? before : REFERENCE_DISTANCE);
    struct cursor bytes = code_from(code, first);
    if (cursor_left(&bytes) > 2 * REFERENCE_DISTANCE)
        bytes = cursor_split(&bytes, 2 * REFERENCE_DISTANCE);
    for (const uint8_t *hit; (hit = memchr(bytes.at, opcode, cursor_left(&bytes)));) {
        bytes.at = hit + 1;
        struct cursor operand = bytes;
        if (opcode == OPCODE_LEA && (cursor_u8(&operand) & modrm_mask) != rip_relative)
            continue;
        int32_t distance = (int32_t)cursor_u32(&operand);
        uint64_t target = code->address + (operand.at - code->bytes.at) + distance;
        if (distance && address - target < MAX_GUESSED_SIZE && target > best->start &&
            is_opcode_at(code, code->address + (hit - code->bytes.at)))
            *best = (struct function_guess){target, opcode == OPCODE_CALL};
    }
}

bool function_guess_start(const struct code *code, uint64_t address, struct function_guess *guess)
{
    if (!code_contains(code, address))
        return false;
    *guess = (struct function_guess){0};
    scan_references(code, address, OPCODE_CALL, guess);
    if (code->word_size == 8)
        scan_references(code, address, OPCODE_LEA, guess);
    return guess->start && code_contains(code, guess->start);
}
