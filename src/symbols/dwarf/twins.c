// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/dwarf/twins.h"

#include "symbols/dwarf/split.h"
#include "symbols/dwarf/unit.h"

#include <dwarf.h>

enum {
    UNITS_MAX = 16, // for one function; a tiny one may have twins in all
    DEPTH_MAX = 100,
};

// An instruction of a line program that seems to set the address.
struct mention {
    uint64_t address;
    uint64_t offset; // in .debug_line
};

struct candidate {
    uint64_t size, start;
    Dwarf_Die die;
};

typedef VEC(struct line_row) row_list;

struct unit {
    uint64_t offset; // of its line program
    Dwarf_Die die;
    bool was_read;
    row_list rows;                    // those at an address with several mentions, by address
    VEC(struct candidate) candidates; // by size
};

struct dwarf_twins {
    struct dwarf_file *file;
    struct split_units *split_units;
    struct dwarf_names *names;
    struct cursor lines;
    VEC(struct mention) mentions; // by address
    VEC(struct unit) units;       // by offset; listed on first need
};

struct reading {
    const struct dwarf_twins *twins;
    struct unit *unit;
    const void *furthest; // a damaged entry may point backward
};

// To search the bytes is many times as fast as to run the programs.
static void list_mentions(struct dwarf_twins *twins, size_t address_size)
{
    const uint8_t opcode[] = {0, address_size + 1, DW_LNE_set_address};
    struct cursor rest = twins->lines;
    for (const uint8_t *found; cursor_left(&rest) && (found = memmem(rest.at, cursor_left(&rest),
                                                                     opcode, sizeof opcode));) {
        cursor_take(&rest, found + sizeof opcode - rest.at);
        struct cursor operand = rest;
        uint64_t address = address_size == 4 ? cursor_u32(&operand) : cursor_u64(&operand);
        if (address >= twins->file->code_start)
            vec_push(&twins->mentions, (struct mention){address, found - twins->lines.at});
    }
    vec_sort(&twins->mentions, compare_leading_address);
}

struct dwarf_twins *dwarf_twins_new(const struct image *image, struct arena *arena)
{
    struct dwarf_twins *twins = g_new0(struct dwarf_twins, 1);
    twins->file = dwarf_file_open(image->binary, image->dwarf_fd, true);
    twins->split_units = split_units_new(twins->file);
    twins->names = dwarf_names_new(&image->table, arena);
    twins->lines = elf_section_bytes(elf_find_section(twins->file->sections->elf, ".debug_line"));
    if (twins->file->dwarf)
        list_mentions(twins, image->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8);
    return twins;
}

void dwarf_twins_free(struct dwarf_twins *twins)
{
    VEC_FOREACH(unit, &twins->units) {
        vec_free(&unit->rows);
        vec_free(&unit->candidates);
    }
    vec_free(&twins->units);
    vec_free(&twins->mentions);
    dwarf_names_free(twins->names);
    split_units_free(twins->split_units);
    dwarf_file_free(twins->file);
    g_free(twins);
}

static bool is_shared(const struct dwarf_twins *twins, uint64_t address)
{
    size_t second = FIRST_NOT_BELOW(&twins->mentions, address) + 1;
    return second < twins->mentions.count && twins->mentions.items[second].address == address;
}

static void list_units(struct dwarf_twins *twins)
{
    Dwarf_CU *handle = NULL;
    Dwarf_Attribute attribute;
    struct unit unit = {0};
    uint8_t type;
    while (!dwarf_get_units(twins->file->dwarf, handle, &handle, NULL, &type, &unit.die, NULL)) {
        if ((type == DW_UT_compile || type == DW_UT_skeleton) &&
            dwarf_formudata(dwarf_attr(&unit.die, DW_AT_stmt_list, &attribute), &unit.offset) == 0)
            vec_push(&twins->units, unit);
    }
    vec_sort(&twins->units, compare_leading_address);
}

static void keep_row(void *context, const struct line_row *row)
{
    struct reading *reading = context;
    if (is_shared(reading->twins, row->start))
        vec_push(&reading->unit->rows, *row);
}

static void list_candidates(struct reading *reading, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die child;
    for (int end = depth < DEPTH_MAX ? dwarf_child(parent, &child) : -1;
         !end && child.addr > reading->furthest; end = dwarf_siblingof(&child, &child)) {
        reading->furthest = child.addr;
        Dwarf_Addr base, start, stop;
        for (ptrdiff_t next = 0; dwarf_tag(&child) == DW_TAG_subprogram &&
                                 (next = dwarf_ranges(&child, next, &base, &start, &stop)) > 0;)
            vec_push(&reading->unit->candidates, (struct candidate){stop - start, start, child});
        list_candidates(reading, &child, depth + 1);
    }
}

static void read_unit(struct dwarf_twins *twins, struct unit *unit)
{
    struct reading reading = {twins, unit, NULL};
    struct cursor program = twins->lines;
    cursor_take(&program, unit->offset);
    line_program_run(program, twins->file->code_start, keep_row, &reading);
    vec_sort(&unit->rows, compare_leading_address);
    Dwarf_Die entries = unit->die;
    if (!dwarf_unit_split_name(&unit->die) ||
        split_units_find(twins->split_units, &unit->die, &entries))
        list_candidates(&reading, &entries, 0);
    vec_sort(&unit->candidates, compare_leading_address);
    unit->was_read = true;
}

// Of the functions of the right size that have no other place, those fit that are declared last
// before the row's line.
static bool name_row(struct dwarf_twins *twins, struct unit *unit, const struct line_row *row,
                     uint64_t size, GPtrArray *names)
{
    guint before = names->len;
    uint32_t best = FIT_POOR + 1;
    for (size_t i = FIRST_NOT_BELOW(&unit->candidates, size);
         i < unit->candidates.count && unit->candidates.items[i].size == size; i++) {
        struct candidate *each = &unit->candidates.items[i];
        uint32_t fit = dwarf_sequence_fit(&each->die, row);
        if (fit < best || (each->start >= twins->file->code_start && each->start != row->start))
            continue;
        if (fit > best)
            g_ptr_array_set_size(names, before);
        best = fit;
        const char *name = dwarf_names_of(twins->names, &each->die);
        if (name)
            g_ptr_array_add(names, (void *)name);
    }
    return names->len > before;
}

size_t dwarf_twins_find(struct dwarf_twins *twins, const struct extent *function, GPtrArray *names)
{
    uint64_t start = function->start;
    if (!is_shared(twins, start))
        return 0;
    if (!twins->units.count)
        list_units(twins);
    g_autoptr(GPtrArray) units = g_ptr_array_new();
    size_t first = FIRST_NOT_BELOW(&twins->mentions, start);
    size_t end = FIRST_NOT_BELOW(&twins->mentions, start + 1);
    for (size_t i = first; i < end && units->len <= UNITS_MAX; i++) {
        size_t after = FIRST_NOT_BELOW(&twins->units, twins->mentions.items[i].offset + 1);
        if (after && !g_ptr_array_find(units, &twins->units.items[after - 1], NULL))
            g_ptr_array_add(units, &twins->units.items[after - 1]);
    }
    bool has_all = units->len <= UNITS_MAX;
    size_t sequences = 0;
    guint before = names->len;
    for (guint i = 0; i < MIN(units->len, UNITS_MAX); i++) {
        struct unit *unit = units->pdata[i];
        if (!unit->was_read)
            read_unit(twins, unit);
        for (size_t row = FIRST_NOT_BELOW(&unit->rows, start);
             row < unit->rows.count && unit->rows.items[row].start == start; row++, sequences++)
            has_all &= name_row(twins, unit, &unit->rows.items[row], function->end - start, names);
    }
    if (sequences < 2)
        g_ptr_array_set_size(names, before);
    return has_all || sequences < 2 ? 0 : end - first;
}
