// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/section_table.h"

// Every table begins with the null section and the section of names.
enum {
    NAMES_INDEX = 1,
    FIXED_COUNT = 2,
};

uint16_t section_table_add(struct section_table *table, const char *name, Elf64_Shdr header)
{
    header.sh_name = MAX(table->names.count, 1);
    vec_extend_to(&table->names, header.sh_name + strlen(name) + 1);
    memcpy(table->names.items + header.sh_name, name, strlen(name) + 1);
    return FIXED_COUNT + vec_push(&table->headers, header);
}

size_t section_table_size(const struct section_table *table)
{
    return (FIXED_COUNT + table->headers.count) * sizeof(Elf64_Shdr) + table->names.count;
}

void section_table_write(const struct section_table *table, void *file, uint64_t offset)
{
    if (!table->headers.count)
        return;
    Elf64_Ehdr *header = file;
    header->e_shoff = offset;
    header->e_shentsize = sizeof(Elf64_Shdr);
    header->e_shnum = FIXED_COUNT + table->headers.count;
    header->e_shstrndx = NAMES_INDEX;

    const Elf64_Shdr fixed[FIXED_COUNT] = {
        [NAMES_INDEX] = {.sh_type = SHT_STRTAB,
                         .sh_offset = offset + header->e_shnum * sizeof(Elf64_Shdr),
                         .sh_size = table->names.count}};
    void *at = mempcpy((char *)file + offset, fixed, sizeof fixed);
    at = mempcpy(at, table->headers.items, table->headers.count * sizeof(Elf64_Shdr));
    memcpy(at, table->names.items, table->names.count);
}

void section_table_clear(struct section_table *table)
{
    vec_free(&table->headers);
    vec_free(&table->names);
}

Elf64_Ehdr section_table_bare_header(void)
{
    return (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
    };
}
