// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/section_table.h"

#include "base/bytes.h"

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

GByteArray *section_table_begin_image(void)
{
    GByteArray *image = g_byte_array_new();
    Elf64_Ehdr header = section_table_bare_header();
    bytes_put(image, &header, sizeof header);
    return image;
}

void section_table_put(struct section_table *table, GByteArray *image, const char *name,
                       struct cursor contents)
{
    // The array's length has 32 bits.
    if (!cursor_left(&contents) || image->len + cursor_left(&contents) > INT32_MAX)
        return;
    section_table_add(table, name,
                      (Elf64_Shdr){.sh_type = SHT_PROGBITS,
                                   .sh_offset = image->len,
                                   .sh_size = cursor_left(&contents)});
    bytes_put(image, contents.at, cursor_left(&contents));
}

void section_table_end_image(const struct section_table *table, GByteArray *image)
{
    bytes_pad(image, 0);
    size_t offset = image->len;
    g_byte_array_set_size(image, offset + section_table_size(table));
    section_table_write(table, image->data, offset);
}
