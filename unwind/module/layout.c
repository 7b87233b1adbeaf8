// SPDX-License-Identifier: LGPL-3.0-or-later
#include "layout.h"

#include "sections.h"

#include <stdlib.h>

enum {
    MAX_PARTS = 256
};

static void add_part(struct layout *layout, struct region bytes, bool is_code, bool is_relocated)
{
    if (bytes.size && layout->count < MAX_PARTS &&
        (is_code || is_relocated || layout->has_absolute_addresses))
        layout->parts[layout->count++] =
            (struct layout_part){bytes, is_code ? CONTENT_CODE : CONTENT_DATA};
}

struct layout *layout_read(Elf *elf)
{
    struct layout *layout = calloc(1, sizeof *layout + MAX_PARTS * sizeof *layout->parts);
    if (!layout)
        return NULL;
    GElf_Ehdr file;
    layout->has_absolute_addresses = gelf_getehdr(elf, &file) && file.e_type == ET_EXEC;
    struct region slots = elf_section_named(elf, ".got");
    layout->global_offset_table = elf_section_named(elf, ".got.plt").address ?: slots.address;
    if (slots.size)
        layout->parts[layout->count++] = (struct layout_part){slots, CONTENT_SLOTS};

    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            header.sh_type == SHT_NOBITS)
            continue;
        const GElf_Phdr place = {
            .p_offset = header.sh_offset, .p_vaddr = header.sh_addr, .p_filesz = header.sh_size};
        add_part(layout, elf_segment_bytes(elf, &place), header.sh_flags & SHF_EXECINSTR,
                 header.sh_flags & SHF_WRITE || header.sh_type == SHT_RELA);
    }
    if (layout->count)
        return layout;
    GElf_Phdr segment;
    for (int index = 0; elf_next_segment(elf, &index, &segment);)
        if (segment.p_type == PT_LOAD)
            add_part(layout, elf_segment_bytes(elf, &segment), segment.p_flags & PF_X,
                     segment.p_flags & PF_W || !layout->has_absolute_addresses);
    return layout;
}
