// SPDX-License-Identifier: LGPL-3.0-or-later
#include "sections.h"

// Before ELF had a flag for compression, the mark was a name: .zdebug_frame for .debug_frame.
static bool is_compressed_name_of(const char *found, const char *name)
{
    return strncmp(found, ".z", 2) == 0 && strcmp(found + 2, name + 1) == 0;
}

struct region elf_section_named(Elf *elf, const char *name)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return (struct region){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(elf, names, header.sh_name);
        if (found && is_compressed_name_of(found, name))
            elf_compress_gnu(section, 0, 0); // fails if an earlier module has done it already
        else if (!found || strcmp(found, name) != 0)
            continue;
        if (header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0)
            break;
        Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_buf)
            return (struct region){data->d_buf, header.sh_addr, data->d_size};
    }
    return (struct region){0};
}

struct region elf_segment_bytes(Elf *elf, const GElf_Phdr *segment)
{
    size_t size = 0;
    const char *file = elf_rawfile(elf, &size);
    struct cursor bytes =
        cursor_slice(cursor_over(file, size), segment->p_offset, segment->p_filesz);
    return (struct region){bytes.at, segment->p_vaddr, cursor_left(&bytes)};
}

struct region elf_raw_section(Elf *elf, const GElf_Shdr *section)
{
    return elf_segment_bytes(elf, &(GElf_Phdr){.p_offset = section->sh_offset,
                                               .p_vaddr = section->sh_addr,
                                               .p_filesz = section->sh_size});
}

struct region elf_bytes_from(Elf *elf, uint64_t address)
{
    GElf_Phdr segment;
    for (int index = 0; elf_next_segment(elf, &index, &segment);) {
        struct region bytes = elf_segment_bytes(elf, &segment);
        if (segment.p_type == PT_LOAD && region_contains(&bytes, address)) {
            struct cursor rest = region_cursor(&bytes, address);
            return (struct region){rest.at, address, cursor_left(&rest)};
        }
    }
    return (struct region){0};
}

bool elf_next_segment(Elf *elf, int *index, GElf_Phdr *segment)
{
    return gelf_getphdr(elf, (*index)++, segment) != NULL;
}
