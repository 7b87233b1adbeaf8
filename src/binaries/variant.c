// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/variant.h"

#include "base/idmap.h"
#include "binaries/debug_sections.h"
#include "binaries/elf_file.h"

#include <zlib.h>

// The low bits are of the layout alone, which stripping leaves as it was.
enum {
    LAYOUT_MASK = 0x7f,
    HASH_MASK = 0x7fff80,
    HAS_NAMES = 0x800000,
};

static uint64_t hash_bytes(uint64_t hash, struct cursor bytes)
{
    return hash_pair(hash, crc32_z(0, bytes.at, cursor_left(&bytes)));
}

// A sum, since tools that strip debug information reorder the symbols.
static uint64_t hash_names(Elf *elf, Elf_Scn *table, size_t strings)
{
    Elf_Data *symbols = elf_getdata(table, NULL);
    uint64_t sum = 0;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        const char *name = elf_strptr(elf, strings, symbol.st_name);
        if (name && symbol.st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_NOTYPE))
            sum += hash_bytes(symbol.st_value, cursor_over(name, strlen(name)));
    }
    return sum;
}

uint32_t file_variant(int fd)
{
    g_autoptr(Elf) elf = elf_peek(fd);
    uint64_t layout = 0, names = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = elf_section_name(elf, &header);
        if (header.sh_flags & SHF_EXECINSTR)
            layout = hash_pair(layout + header.sh_addr, header.sh_size);
        else if (g_str_equal(name, ".eh_frame_hdr") || g_str_equal(name, ".dynstr"))
            layout = hash_bytes(layout, elf_section_bytes(section));
        else if (header.sh_type == SHT_SYMTAB)
            names = hash_names(elf, section, header.sh_link);
    }
    if (!elf_find_section(elf, ".text"))
        return VARIANT_UNKNOWN;
    return (names ? HAS_NAMES : 0) | ((names + layout) & HASH_MASK) |
           MAX(layout & LAYOUT_MASK, VARIANT_LOST + 1);
}

// Debug information has the names too, and the linker does hash that.
bool file_may_have_twin(int fd)
{
    g_autoptr(Elf) elf = elf_peek(fd);
    return elf_find_section(elf, ".symtab") && !elf_find_debug_section(elf, "info");
}

bool file_fits_variant(int fd, uint32_t variant, bool is_offered)
{
    if (variant == VARIANT_UNKNOWN || variant == VARIANT_LOST)
        return variant == VARIANT_UNKNOWN;
    uint32_t found = file_variant(fd), difference = found ^ variant;
    if (found == VARIANT_UNKNOWN || !difference)
        return true;
    return (difference & HAS_NAMES) && !(difference & LAYOUT_MASK) &&
           (is_offered || !file_may_have_twin(fd));
}

char *variant_part(uint32_t variant)
{
    return g_strdup_printf("elf-%06x", variant);
}

char *variant_choose_part(int fd, int first)
{
    uint32_t theirs = file_variant(first), ours = theirs ? file_variant(fd) : VARIANT_UNKNOWN;
    return ours == VARIANT_UNKNOWN || ours == theirs ? g_strdup("elf") : variant_part(ours);
}
