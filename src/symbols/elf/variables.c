// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/elf/variables.h"

#include "binaries/debug_file.h"
#include "binaries/elf_file.h"

struct variables {
    struct binary *binary;
    Elf *elf, *debug_elf;
    VEC(GElf_Phdr) segments;
    struct symbol_table table;
    bool has_read_symbols;
};

struct variables *variables_open(struct binary *binary)
{
    Elf *elf = binary_open_elf(binary);
    if (!elf)
        return NULL;
    struct variables *variables = g_new(struct variables, 1);
    *variables = (struct variables){binary, .elf = elf};
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_LOAD)
            vec_push(&variables->segments, header);
    }
    return variables;
}

void variables_free(struct variables *variables)
{
    elf_end(variables->debug_elf);
    elf_end(variables->elf);
    vec_free(&variables->segments);
    vec_free(&variables->table.symbols);
    g_free(variables);
}

bool variables_code_address(const struct variables *variables, uint64_t offset, uint64_t *address)
{
    VEC_FOREACH(segment, &variables->segments) {
        // A mapping starts at a page, which may begin in the segment before.
        uint64_t slack = segment->p_offset % MAX(segment->p_align, 1);
        if (segment->p_flags & PF_X &&
            offset - (segment->p_offset - slack) < slack + segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

const GElf_Phdr *variables_segment(const struct variables *variables, uint64_t address)
{
    VEC_FOREACH(segment, &variables->segments) {
        if (address - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

// False if the file has no such table.
static bool add_symbols(Elf *elf, const char *section_name, struct symbol_table *table)
{
    Elf_Scn *section = elf_find_section(elf, section_name);
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return false;
    Elf_Data *entries = elf_getdata(section, NULL);
    GElf_Sym entry;
    for (int i = 1; gelf_getsym(entries, i, &entry); i++) {
        if (GELF_ST_TYPE(entry.st_info) != STT_OBJECT || entry.st_shndx == SHN_UNDEF ||
            entry.st_value + entry.st_size <= entry.st_value)
            continue;
        const char *name = elf_strptr(elf, header.sh_link, entry.st_name);
        bool is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL;
        if (name && *name)
            vec_push(&table->symbols,
                     (struct symbol){entry.st_value, entry.st_value + entry.st_size, name,
                                     .rank = is_local ? RANK_LOCAL : RANK_GLOBAL});
    }
    return true;
}

static void read_symbols(struct variables *variables)
{
    if (!add_symbols(variables->elf, ".symtab", &variables->table)) {
        OWNED_FD debug = binary_open_debug(variables->binary, true);
        variables->debug_elf = elf_from_fd(debug);
        if (!add_symbols(variables->debug_elf, ".symtab", &variables->table))
            add_symbols(variables->elf, ".dynsym", &variables->table);
    }
    symbol_table_index(&variables->table);
    variables->has_read_symbols = true;
}

const struct symbol *variables_find(struct variables *variables, uint64_t address)
{
    if (!variables->has_read_symbols)
        read_symbols(variables);
    const struct symbol *symbol = symbol_table_find(&variables->table, address);
    return symbol ? symbol_table_best_alias(&variables->table, symbol) : NULL;
}
