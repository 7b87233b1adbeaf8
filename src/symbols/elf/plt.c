// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/elf/plt.h"

#include "symbols/elf/xrefs.h"
#include "unwind/module/linkage.h"

struct stub {
    struct symbol symbol; // named on first need
    uint64_t slot;
};

struct plt {
    struct image *image;
    VEC(struct extent) sections;
    bool was_read;
    VEC(struct stub) stubs; // by address
};

struct plt *plt_new(struct image *image)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct plt *plt = g_new0(struct plt, 1);
    plt->image = image;
    GElf_Shdr header;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (gelf_getshdr(elf_find_section(image->elf, names[i]), &header))
            vec_push(
                &plt->sections,
                (struct extent){header.sh_addr, header.sh_addr + header.sh_size, .symbol = NULL});
    return plt;
}

void plt_free(struct plt *plt)
{
    vec_free(&plt->sections);
    vec_free(&plt->stubs);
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

const char *plt_name_slot(struct image *image, uint64_t slot)
{
    struct unspool_module *module = image_module(image);
    if (!module || !module->arch)
        return NULL;
    struct binding binding = module_slot_binding(module, slot);
    if (binding.kind == BINDING_IMPORT)
        return *binding.import.name ? binding.import.name : NULL;
    // A function of this file. An IFUNC is given by its resolver.
    const struct symbol *target = symbol_table_find(&image->table, binding.address);
    return binding.kind != BINDING_UNKNOWN && target && target->start == binding.address
               ? symbol_table_best_alias(&image->table, target)->name
               : NULL;
}

static void find_stubs(struct plt *plt, const struct extent *section)
{
    CLEANUP(vec_cleanup) xrefs found = {0};
    xrefs_scan_jumps(plt->image, section->start, section->end, &found);
    uint64_t size = x86_stub_size(section, &found);
    VEC_FOREACH(xref, &found) {
        if (xref->kind != XREF_SLOT)
            continue;
        uint64_t start = xref->from - (xref->from - section->start) % size;
        struct symbol stub = plt->image->header.e_machine == EM_AARCH64
                                 ? aarch64_stub(plt->image, xref->from)
                                 : (struct symbol){.start = start, .end = start + size};
        vec_push(&plt->stubs, (struct stub){stub, xref->to});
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
        vec_sort(&plt->stubs, compare_leading_address);
    }
    size_t next = FIRST_NOT_BELOW(&plt->stubs, address + 1);
    if (!next || address >= plt->stubs.items[next - 1].symbol.end)
        return NULL;
    struct stub *stub = &plt->stubs.items[next - 1];
    stub->symbol.name = stub->symbol.name ?: plt_name_slot(plt->image, stub->slot);
    return stub->symbol.name ? &stub->symbol : NULL;
}
