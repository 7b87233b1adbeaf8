// SPDX-License-Identifier: LGPL-3.0-or-later
#include "function_table.h"

#include "unwind/bisect.h"
#include "unwind/sort.h"

#include <gelf.h>
#include <stdlib.h>

enum {
    SIZE_IF_UNSTATED = 16 * 1024 // assembly often gives none
};

// Sorted by start.
struct function_table {
    struct function_range *ranges;
    size_t count;
};

static bool starts_function(Elf *elf, const GElf_Shdr *section, const GElf_Sym *symbol)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF)
        return false;
    if (section->sh_type == SHT_DYNSYM) // pieces are never exported
        return true;
    // A cold part, or a block with a section of its own, is entered with its function's frame in
    // place.
    const char *name = elf_strptr(elf, section->sh_link, symbol->st_name);
    return name && !strstr(name, ".cold") && !strstr(name, ".__part.");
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

static void *load_table(struct unspool_module *module)
{
    struct function_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));)
        add_symbols(table, module->elf, section);
    sort_by_address(table->ranges, table->count, sizeof *table->ranges, compare_ranges);
    return table;
}

static void free_table(void *table)
{
    free(((struct function_table *)table)->ranges);
    free(table);
}

static uint64_t range_start(const void *table, size_t index)
{
    return ((const struct function_table *)table)->ranges[index].start;
}

// The symbols on either side of an address. A missing one starts at 0, or at UINT64_MAX.
static struct function_range find_neighbours(struct unspool_module *module, uint64_t address,
                                             uint64_t *next)
{
    const struct function_table *table = module_part(module, PART_SYMBOLS, load_table, free_table);
    size_t count = table ? table->count : 0, low = count_up_to(table, count, range_start, address);
    *next = low < count ? table->ranges[low].start : UINT64_MAX;
    return table && low ? table->ranges[low - 1] : (struct function_range){0};
}

struct function_range module_find_symbol(struct unspool_module *module, uint64_t address)
{
    return find_neighbours(module, address, &(uint64_t){0});
}

uint64_t module_next_symbol(struct unspool_module *module, uint64_t address)
{
    uint64_t next;
    find_neighbours(module, address, &next);
    return next;
}

bool module_find_symbol_start(struct unspool_module *module, uint64_t address, uint64_t *start)
{
    struct function_range range = module_find_symbol(module, address);
    *start = range.start;
    return range.start && address - range.start < (range.size ? range.size : SIZE_IF_UNSTATED);
}
