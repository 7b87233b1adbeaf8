// SPDX-License-Identifier: LGPL-3.0-or-later
#include "linkage.h"

#include "gnu_hash.h"
#include "sections.h"

#include <gelf.h>
#include <stdlib.h>

enum {
    MAX_SECTIONS = 4, // of one kind
    MAX_VERSIONS = 256,
    VERSION_INDEX_MASK = 0x7fff,
};

struct section_list {
    struct region items[MAX_SECTIONS];
    size_t count;
};

struct linkage {
    uint8_t word_size;
    bool has_sections, has_addends;
    struct section_list plts, gots, relocations;
    struct region constants;
    struct cursor symbols, names, hash_table, symbol_versions;
    uint32_t version_hashes[MAX_VERSIONS];
};

static struct cursor bytes_of(Elf *elf, const GElf_Shdr *section)
{
    struct region bytes = elf_raw_section(elf, section);
    return cursor_over(bytes.bytes, bytes.size);
}

static void list_section(struct section_list *list, struct cursor bytes, uint64_t address)
{
    if (list->count < MAX_SECTIONS)
        list->items[list->count++] = (struct region){bytes.at, address, cursor_left(&bytes)};
}

static const struct region *section_at(const struct section_list *list, uint64_t address)
{
    for (size_t i = 0; i < list->count; i++)
        if (region_contains(&list->items[i], address))
            return &list->items[i];
    return NULL;
}

static void note_version(struct linkage *linkage, uint16_t index, uint32_t hash)
{
    if (index > VER_NDX_GLOBAL && index < MAX_VERSIONS)
        linkage->version_hashes[index] = hash;
}

// Moves to the next entry of a list, which lies `distance` ahead; 0 ends the list.
static void follow(struct cursor *list, uint32_t distance)
{
    cursor_take(list, distance ? distance : UINT64_MAX);
}

static void read_defined_versions(struct linkage *linkage, struct cursor list)
{
    for (Elf64_Verdef entry; cursor_left(&list); follow(&list, entry.vd_next)) {
        cursor_copy(&(struct cursor){list.at, list.end, false}, &entry, sizeof entry);
        note_version(linkage, entry.vd_ndx, entry.vd_hash);
    }
}

static void read_needed_versions(struct linkage *linkage, struct cursor files)
{
    unsigned fuel = MAX_VERSIONS;
    for (Elf64_Verneed file; cursor_left(&files); follow(&files, file.vn_next)) {
        struct cursor list = files;
        cursor_copy(&(struct cursor){files.at, files.end, false}, &file, sizeof file);
        follow(&list, file.vn_aux);
        for (Elf64_Vernaux entry; fuel && cursor_left(&list); follow(&list, entry.vna_next)) {
            cursor_copy(&(struct cursor){list.at, list.end, false}, &entry, sizeof entry);
            note_version(linkage, entry.vna_other & VERSION_INDEX_MASK, entry.vna_hash);
            fuel--;
        }
    }
}

static void read_section(struct linkage *linkage, Elf *elf, const GElf_Shdr *section,
                         const char *name)
{
    struct cursor bytes = bytes_of(elf, section);
    GElf_Shdr names;
    switch (section->sh_type) {
    case SHT_PROGBITS:
        if (strncmp(name, ".plt", 4) == 0 || strcmp(name, ".iplt") == 0)
            list_section(&linkage->plts, bytes, section->sh_addr);
        else if (strncmp(name, ".got", 4) == 0)
            list_section(&linkage->gots, bytes, section->sh_addr);
        else if (strcmp(name, ".rodata") == 0)
            linkage->constants = (struct region){bytes.at, section->sh_addr, cursor_left(&bytes)};
        break;
    case SHT_REL:
    case SHT_RELA:
        linkage->has_addends = section->sh_type == SHT_RELA;
        list_section(&linkage->relocations, bytes, 0);
        break;
    case SHT_DYNSYM:
        linkage->symbols = bytes;
        if (gelf_getshdr(elf_getscn(elf, section->sh_link), &names))
            linkage->names = bytes_of(elf, &names);
        break;
    case SHT_GNU_HASH:
        linkage->hash_table = bytes;
        break;
    case SHT_GNU_versym:
        linkage->symbol_versions = bytes;
        break;
    case SHT_GNU_verdef:
        read_defined_versions(linkage, bytes);
        break;
    case SHT_GNU_verneed:
        read_needed_versions(linkage, bytes);
        break;
    }
}

static void *load_linkage(struct unspool_module *module)
{
    struct linkage *linkage = calloc(1, sizeof *linkage);
    size_t names;
    if (!linkage || elf_getshdrstrndx(module->elf, &names) != 0)
        return linkage;
    linkage->word_size = module->arch->word_size;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC))
            continue;
        linkage->has_sections |= header.sh_flags & SHF_EXECINSTR;
        read_section(linkage, module->elf, &header,
                     elf_strptr(module->elf, names, header.sh_name) ?: "");
    }
    return linkage;
}

static const struct linkage *linkage_of(struct unspool_module *module)
{
    static const struct linkage none;
    return module_part(module, PART_LINKAGE, load_linkage, free) ?: &none;
}

bool module_has_sections(struct unspool_module *module)
{
    return linkage_of(module)->has_sections;
}

struct cursor module_constants_from(struct unspool_module *module, uint64_t address)
{
    return region_cursor(&linkage_of(module)->constants, address);
}

bool module_find_plt(struct unspool_module *module, uint64_t address, uint64_t *start,
                     uint64_t *end)
{
    const struct region *plt = section_at(&linkage_of(module)->plts, address);
    if (plt) {
        *start = plt->address;
        *end = plt->address + plt->size;
    }
    return plt;
}

static uint64_t read_word(const struct linkage *linkage, struct cursor *cursor)
{
    return linkage->word_size == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

struct symbol {
    struct import import;
    uint64_t value;
    uint8_t type;
    bool is_defined;
};

static size_t symbol_size(const struct linkage *linkage)
{
    return linkage->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static struct symbol symbol_at(const struct linkage *linkage, uint32_t index)
{
    struct cursor entry = linkage->symbols, name = linkage->names;
    struct cursor version = linkage->symbol_versions;
    cursor_take_array(&entry, index, symbol_size(linkage));
    cursor_take(&name, cursor_u32(&entry));
    struct symbol symbol = {.import.name = cursor_string(&name)};
    if (linkage->word_size == 4)
        symbol.value = (uint32_t)cursor_u64(&entry); // the size follows
    symbol.type = GELF_ST_TYPE(cursor_u16(&entry));
    symbol.import.is_data = symbol.type == STT_OBJECT;
    symbol.is_defined = cursor_u16(&entry) != SHN_UNDEF;
    if (linkage->word_size == 8)
        symbol.value = cursor_u64(&entry);
    cursor_take_array(&version, index, sizeof(uint16_t));
    uint16_t version_index = cursor_u16(&version) & VERSION_INDEX_MASK;
    if (version_index < MAX_VERSIONS)
        symbol.import.version = linkage->version_hashes[version_index];
    return symbol;
}

struct relocation {
    uint64_t slot, addend;
    uint32_t type, symbol;
};

static size_t relocation_size(const struct linkage *linkage)
{
    return (2 + (size_t)linkage->has_addends) * linkage->word_size;
}

static struct relocation relocation_at(const struct linkage *linkage, const struct region *table,
                                       uint64_t index)
{
    struct cursor entry = region_cursor(table, index * relocation_size(linkage));
    struct relocation relocation = {.slot = read_word(linkage, &entry)};
    uint64_t info = read_word(linkage, &entry);
    relocation.type = linkage->word_size == 8 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
    relocation.symbol = linkage->word_size == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
    relocation.addend = linkage->has_addends ? read_word(linkage, &entry) : 0;
    return relocation;
}

// Linkers put the relative ones first, in order, and there can be a million of those. The table of
// the PLT has none, and is in order too.
static bool find_relocation(const struct linkage *linkage, const struct region *table,
                            unsigned relative_type, uint64_t slot, struct relocation *found)
{
    uint64_t count = table->size / relocation_size(linkage), low = 0, high = count;
    bool has_relative = count && relocation_at(linkage, table, 0).type == relative_type;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        *found = relocation_at(linkage, table, middle);
        if (found->slot == slot)
            return true;
        if ((!has_relative || found->type == relative_type) && found->slot < slot)
            low = middle + 1;
        else
            high = middle;
    }
    for (uint64_t i = count; i-- > 0;) {
        *found = relocation_at(linkage, table, i);
        if (found->slot == slot)
            return true;
        if (found->type == relative_type)
            break;
    }
    return false;
}

struct binding module_slot_binding(struct unspool_module *module, uint64_t slot)
{
    const struct linkage *linkage = linkage_of(module);
    const struct region *got = section_at(&linkage->gots, slot);
    if (!got)
        return (struct binding){0};
    const typeof(module->arch->relocations) *types = &module->arch->relocations;
    struct cursor content = region_cursor(got, slot);
    struct binding binding = {.kind = BINDING_ADDRESS, .address = read_word(linkage, &content)};
    // The table of the PLT is the shorter one, and comes last.
    for (size_t i = linkage->relocations.count; i-- > 0;) {
        struct relocation found;
        if (!find_relocation(linkage, &linkage->relocations.items[i], types->relative, slot,
                             &found))
            continue;
        if (found.type == types->jump_slot || found.type == types->global_data)
            return (struct binding){BINDING_IMPORT, 0, symbol_at(linkage, found.symbol).import};
        if (found.type != types->relative && found.type != types->indirect)
            return (struct binding){0};
        binding.kind = found.type == types->indirect ? BINDING_IFUNC : BINDING_ADDRESS;
        binding.address = linkage->has_addends ? found.addend : binding.address;
        break;
    }
    return binding.address ? binding : (struct binding){0};
}

static bool fits(const struct symbol *symbol, struct import import)
{
    uint32_t version = symbol->import.version;
    return symbol->is_defined && (!version || !import.version || version == import.version) &&
           strcmp(symbol->import.name, import.name) == 0;
}

size_t module_find_exports(struct unspool_module *module, struct import import,
                           struct binding *found, size_t capacity)
{
    const struct linkage *linkage = linkage_of(module);
    struct gnu_hash_search search =
        gnu_hash_search(linkage->hash_table, linkage->word_size, import.name);
    bool has_table = cursor_left(&linkage->hash_table);
    size_t count = 0, symbol_count = cursor_left(&linkage->symbols) / symbol_size(linkage);
    for (uint32_t index = 0; has_table ? gnu_hash_next(&search, &index) : ++index < symbol_count;) {
        struct symbol symbol = symbol_at(linkage, index);
        if (fits(&symbol, import) && count++ < capacity)
            found[count - 1] = (struct binding){
                .kind = symbol.type == STT_GNU_IFUNC ? BINDING_IFUNC : BINDING_ADDRESS,
                .address = symbol.value};
    }
    return count;
}
