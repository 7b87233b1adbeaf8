// SPDX-License-Identifier: LGPL-3.0-or-later
#include "function_table.h"

#include <gelf.h>
#include <stdlib.h>

enum {
    SIZE_IF_UNSTATED = 16 * 1024 // assembly often gives none
};

struct function_range {
    uint64_t start, size;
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

static void *load_table(struct unspool_module *module)
{
    struct function_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));)
        add_symbols(table, module->elf, section);
    if (table->count)
        qsort(table->ranges, table->count, sizeof *table->ranges, compare_ranges);
    return table;
}

static void free_table(void *table)
{
    free(((struct function_table *)table)->ranges);
    free(table);
}

bool module_find_symbol_start(struct unspool_module *module, uint64_t address, uint64_t *start)
{
    const struct function_table *table = module_part(module, PART_SYMBOLS, load_table, free_table);
    size_t low = 0, high = table ? table->count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return false;
    const struct function_range *range = &table->ranges[low - 1];
    *start = range->start;
    return address - range->start < (range->size ? range->size : SIZE_IF_UNSTATED);
}
