// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/debug_sections.h"

#include "binaries/section_table.h"
#include "binaries/unpack.h"

#include <sys/mman.h>

struct wanted_section {
    const char *kind;
    struct section_extent extent;
};

Elf_Scn *elf_find_debug_section(Elf *elf, const char *kind)
{
    g_autofree char *name = g_strconcat(".debug_", kind, NULL);
    g_autofree char *packed_name = g_strconcat(".zdebug_", kind, NULL);
    return elf_find_section(elf, name) ?: elf_find_section(elf, packed_name);
}

// Wherever in a page the section starts.
static size_t room_for(const struct section_extent *extent)
{
    return (extent->unpacked_size / getpagesize() + 2) * getpagesize();
}

// Returns the offset in `sections->memory` of the first byte, or 0.
static size_t map_section(struct debug_sections *sections, size_t at, int fd, Elf *original,
                          const struct section_extent *extent)
{
    OWNED_FD unpacked =
        extent->compression ? section_unpack(fd, original, extent, &sections->is_costly) : -1;
    uint64_t offset = extent->compression ? 0 : extent->offset, lead = offset % getpagesize();
    if (extent->compression && unpacked < 0)
        return 0;
    void *mapped =
        mmap(sections->memory + at, lead + extent->unpacked_size, PROT_READ,
             MAP_PRIVATE | MAP_FIXED, extent->compression ? unpacked : fd, offset - lead);
    return mapped == MAP_FAILED ? 0 : at + lead;
}

struct debug_sections *debug_sections_open(int fd, Elf *original, const char *const *kinds)
{
    struct debug_sections *sections = g_new0(struct debug_sections, 1);
    OWNED_VEC(struct wanted_section) wanted = {0};
    size_t size = getpagesize(); // for the headers
    for (; *kinds; kinds++) {
        struct section_extent extent;
        if (section_locate(fd, original, elf_find_debug_section(original, *kinds), &extent)) {
            vec_push(&wanted, (struct wanted_section){*kinds, extent});
            size += room_for(&extent);
        }
    }
    char *memory = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return sections;
    sections->memory = memory;
    sections->size = size;
    if (mprotect(memory, getpagesize(), PROT_READ | PROT_WRITE) != 0)
        return sections;

    CLEANUP(section_table_clear) struct section_table table = {0};
    size_t at = getpagesize();
    VEC_FOREACH(section, &wanted) {
        g_autofree char *name = g_strconcat(".debug_", section->kind, NULL);
        Elf64_Shdr header = {.sh_type = SHT_PROGBITS,
                             .sh_offset = map_section(sections, at, fd, original, &section->extent),
                             .sh_size = section->extent.unpacked_size};
        if (header.sh_offset)
            section_table_add(&table, name, header);
        at += room_for(&section->extent);
    }
    *(Elf64_Ehdr *)memory = section_table_bare_header();
    section_table_write(&table, memory, sizeof(Elf64_Ehdr));
    sections->elf = elf_memory(memory, size);
    return sections;
}

void debug_sections_free(struct debug_sections *sections)
{
    elf_end(sections->elf);
    if (sections->memory)
        munmap(sections->memory, sections->size);
    g_free(sections);
}

void debug_sections_release_pages(const struct debug_sections *sections)
{
    if (sections->memory)
        madvise(sections->memory + getpagesize(), sections->size - getpagesize(), MADV_DONTNEED);
}
