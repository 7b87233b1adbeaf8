// SPDX-License-Identifier: LGPL-3.0-or-later
#include "layout.h"

#include "sections.h"

#include <stdlib.h>

enum {
    MAX_PARTS = 256
};

static void add_part(struct layout *layout, struct region bytes, bool is_code,
                     bool may_hold_pointers)
{
    if (bytes.size && layout->count < MAX_PARTS && (is_code || may_hold_pointers))
        layout->parts[layout->count++] =
            (struct layout_part){bytes, is_code ? CONTENT_CODE : CONTENT_DATA};
}

struct layout *layout_read(const struct unspool_module *module)
{
    Elf *elf = module->elf;
    struct layout *layout = calloc(1, sizeof *layout + MAX_PARTS * sizeof *layout->parts);
    if (!layout)
        return NULL;
    struct region slots = elf_section_named(elf, ".got");
    if (slots.size)
        layout->parts[layout->count++] = (struct layout_part){slots, CONTENT_SLOTS};

    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            header.sh_type == SHT_NOBITS)
            continue;
        add_part(layout, elf_raw_section(elf, &header), header.sh_flags & SHF_EXECINSTR,
                 header.sh_flags & SHF_WRITE || header.sh_type == SHT_RELA ||
                     module->has_absolute_addresses);
    }
    if (layout->count)
        return layout;
    GElf_Phdr segment;
    for (int index = 0; elf_next_segment(elf, &index, &segment);)
        if (segment.p_type == PT_LOAD)
            add_part(layout, elf_segment_bytes(elf, &segment), segment.p_flags & PF_X, true);
    return layout;
}
