// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/elf/plt.h"

#include "base/idmap.h"
#include "symbols/elf/xrefs.h"

struct plt {
    const struct image *image;
    VEC(struct extent) sections;
    bool was_read;
    struct symbol_table stubs;
    struct idmap stub_by_slot;
};

struct plt *plt_new(const struct image *image)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct plt *plt = g_new0(struct plt, 1);
    plt->image = image;
    GElf_Shdr header;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (gelf_getshdr(elf_find_section(image->elf, names[i]), &header))
            vec_push(&plt->sections,
                     (struct extent){header.sh_addr, header.sh_addr + header.sh_size, NULL});
    return plt;
}

void plt_free(struct plt *plt)
{
    vec_free(&plt->sections);
    vec_free(&plt->stubs.symbols);
    idmap_clear(&plt->stub_by_slot);
    g_free(plt);
}

// On x86 stubs have 8 or 16 bytes, and sh_entsize seldom says which.
static uint64_t x86_stub_size(const struct extent *section, const xrefs *found)
{
    uint64_t previous = 0;
    VEC_FOREACH(xref, found) {
        if (xref->kind == XREF_SLOT && xref->from - previous == 8)
            return 8;
        if (xref->kind == XREF_SLOT)
            previous = xref->from;
    }
    return section->end - section->start == 8 ? 8 : 16;
}

// Four instructions from the ADRP on, with perhaps a BTI before them and one to authenticate
// within.
static struct symbol aarch64_stub(const struct image *image, uint64_t adrp)
{
    const uint32_t bti_c = 0xd503245f, br_x17 = 0xd61f0220;
    struct cursor before = image_code(image, adrp - 4, adrp);
    struct cursor fourth = image_code(image, adrp + 12, adrp + 16);
    return (struct symbol){.start = cursor_u32(&before) == bti_c ? adrp - 4 : adrp,
                           .end = adrp + (cursor_u32(&fourth) == br_x17 ? 16 : 20)};
}

static void find_stubs(struct plt *plt, const struct extent *section)
{
    CLEANUP(vec_cleanup) xrefs found = {0};
    xrefs_scan(plt->image, section->start, section->end, &found);
    uint64_t size = x86_stub_size(section, &found);
    VEC_FOREACH(xref, &found) {
        if (xref->kind != XREF_SLOT)
            continue;
        uint64_t start = xref->from - (xref->from - section->start) % size;
        struct symbol stub = plt->image->header.e_machine == EM_AARCH64
                                 ? aarch64_stub(plt->image, xref->from)
                                 : (struct symbol){.start = start, .end = start + size};
        idmap_intern(&plt->stub_by_slot, xref->to, 0, vec_push(&plt->stubs.symbols, stub));
    }
}

// A relocation without an addend finds it in its slot.
static bool read_relocation(Elf *elf, Elf_Data *entries, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (entries->d_type == ELF_T_RELA)
        return gelf_getrela(entries, index, relocation);
    if (!gelf_getrel(entries, index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    if (GELF_R_TYPE(plain.r_info) != R_386_IRELATIVE)
        return true;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS && header.sh_addr &&
            plain.r_offset - header.sh_addr < header.sh_size) {
            struct cursor slot =
                cursor_slice(elf_section_bytes(section), plain.r_offset - header.sh_addr, 4);
            relocation->r_addend = cursor_u32(&slot);
        }
    }
    return true;
}

static const char *name_target(const struct image *image, Elf_Scn *symbols,
                               const GElf_Rela *relocation)
{
    if (!GELF_R_SYM(relocation->r_info)) { // an IFUNC of this file, given by its resolver
        const struct symbol *resolver = symbol_table_find(&image->table, relocation->r_addend);
        return resolver && resolver->start == (uint64_t)relocation->r_addend
                   ? symbol_table_best_alias(&image->table, resolver)->name
                   : NULL;
    }
    GElf_Shdr header;
    GElf_Sym target;
    if (!gelf_getshdr(symbols, &header) ||
        !gelf_getsym(elf_getdata(symbols, NULL), GELF_R_SYM(relocation->r_info), &target))
        return NULL;
    return elf_strptr(image->elf, header.sh_link, target.st_name);
}

static void name_stubs(struct plt *plt)
{
    Elf *elf = plt->image->elf;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            (header.sh_type != SHT_RELA && header.sh_type != SHT_REL))
            continue;
        Elf_Data *entries = elf_getdata(section, NULL);
        GElf_Rela relocation;
        for (int i = 0; entries && read_relocation(elf, entries, i, &relocation); i++) {
            uint32_t stub = idmap_find(&plt->stub_by_slot, relocation.r_offset, 0);
            if (stub != NO_ID)
                plt->stubs.symbols.items[stub].name =
                    name_target(plt->image, elf_getscn(elf, header.sh_link), &relocation);
        }
    }
}

static bool is_within_plt(const struct plt *plt, uint64_t address)
{
    VEC_FOREACH(section, &plt->sections)
        if (address >= section->start && address < section->end)
            return true;
    return false;
}

const struct symbol *plt_find(struct plt *plt, uint64_t address)
{
    if (!is_within_plt(plt, address))
        return NULL;
    if (!plt->was_read) {
        plt->was_read = true;
        VEC_FOREACH(section, &plt->sections)
            find_stubs(plt, section);
        name_stubs(plt);
        symbol_table_index(&plt->stubs);
    }
    const struct symbol *stub = symbol_table_find(&plt->stubs, address);
    return stub && stub->name ? stub : NULL;
}
