// SPDX-License-Identifier: GPL-3.0-or-later
// Reads the symbols of code from .symtab, .dynsym and MiniDebugInfo.
#include "symbols/elf/image.h"

#include <lzma.h>

enum {
    VERSION_HIDDEN = 0x8000,
    MINI_DEBUG_INFO_MAX = 1 << 30,
};

// Where a section's code lies. Empty for other sections.
struct placement {
    uint64_t start, end;
    uint64_t bias; // to be added to the values of its symbols
};

typedef VEC(struct placement) placements;

static void place_sections(Elf *elf, placements *sections)
{
    GElf_Ehdr file;
    GElf_Shdr header;
    bool is_module = gelf_getehdr(elf, &file) && file.e_type == ET_REL;
    uint64_t module_size = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
            continue;
        struct placement placement = {header.sh_addr, header.sh_addr + header.sh_size, 0};
        if (is_module) {
            // The kernel puts a module's code sections one after another, but for those of init.
            if (g_str_has_prefix(elf_section_name(elf, &header), ".init"))
                continue;
            uint64_t start = module_size + (-module_size & (MAX(header.sh_addralign, 1) - 1));
            module_size = start + header.sh_size;
            placement = (struct placement){start, module_size, start};
        }
        vec_extend_to(sections, elf_ndxscn(section));
        vec_push(sections, placement);
    }
}

static enum symbol_rank rank_of(const GElf_Sym *entry, Elf_Data *versions, int index)
{
    GElf_Versym version;
    if (versions && gelf_getversym(versions, index, &version) && (version & VERSION_HIDDEN))
        return RANK_OBSOLETE;
    int binding = GELF_ST_BIND(entry->st_info);
    return binding == STB_LOCAL ? RANK_LOCAL : binding == STB_WEAK ? RANK_WEAK : RANK_GLOBAL;
}

// Assemblers leave marks such as $x and .L1, and annobin its own, all without a type.
static bool is_mark(const char *name)
{
    return name[0] == '$' || name[0] == '.';
}

static void add_section(Elf *elf, Elf_Scn *section, struct symbol_table *table)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return;
    bool is_dynamic = header.sh_type == SHT_DYNSYM;
    Elf_Data *entries = elf_getdata(section, NULL);
    Elf_Data *versions =
        is_dynamic ? elf_getdata(elf_find_section(elf, ".gnu.version"), NULL) : NULL;
    struct cursor names = elf_section_bytes(elf_getscn(elf, header.sh_link));
    if (!cursor_left(&names) || names.end[-1])
        return;
    CLEANUP(vec_cleanup) placements sections = {0};
    place_sections(elf, &sections);

    GElf_Sym entry;
    bool is_in_source_file = true; // GNU ld lists hidden symbols under a file without a name
    for (int i = 1; gelf_getsym(entries, i, &entry); i++) {
        int type = GELF_ST_TYPE(entry.st_info);
        if (type == STT_FILE)
            is_in_source_file = entry.st_name;
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !entry.st_name ||
            entry.st_name >= cursor_left(&names) || entry.st_shndx >= sections.count)
            continue;
        const struct placement *home = &sections.items[entry.st_shndx];
        struct symbol symbol = {
            .start = entry.st_value + home->bias,
            .name = (const char *)names.at + entry.st_name,
            .rank = rank_of(&entry, versions, i),
            .has_no_size = !entry.st_size,
            .was_unsized = !entry.st_size,
            .may_be_label = entry.st_info == GELF_ST_INFO(STB_LOCAL, STT_NOTYPE) && !entry.st_size,
            .is_static = is_in_source_file && GELF_ST_BIND(entry.st_info) == STB_LOCAL,
            .is_hidden = GELF_ST_VISIBILITY(entry.st_other) == STV_HIDDEN,
            .is_ifunc = type == STT_GNU_IFUNC};
        if (symbol.start < home->start || symbol.start >= home->end ||
            (type == STT_NOTYPE && is_mark(symbol.name)))
            continue;
        // .dynsym leaves out most functions, so the next symbol there bounds nothing.
        symbol.end = entry.st_size ? symbol.start + entry.st_size
                     : is_dynamic  ? symbol.start + 1
                                   : home->end;
        vec_push(&table->symbols, symbol);
    }
}

bool elf_symbols_add(Elf *elf, struct symbol_table *table)
{
    Elf_Scn *full = elf_find_section(elf, ".symtab");
    add_section(elf, full ?: elf_find_section(elf, ".dynsym"), table);
    return full;
}

Elf *elf_open_mini_debug_info(Elf *elf)
{
    struct cursor packed = elf_section_bytes(elf_find_section(elf, ".gnu_debugdata"));
    CLEANUP(lzma_end) lzma_stream stream = {.next_in = packed.at, .avail_in = cursor_left(&packed)};
    if (!stream.avail_in || lzma_stream_decoder(&stream, MINI_DEBUG_INFO_MAX, 0) != LZMA_OK)
        return NULL;
    OWNED_VEC(uint8_t) bytes = {0};
    lzma_ret status = LZMA_OK;
    while (status == LZMA_OK && stream.total_out < MINI_DEBUG_INFO_MAX) {
        vec_reserve(&bytes, stream.total_out + 4096);
        stream.next_out = bytes.items + stream.total_out;
        stream.avail_out = bytes.capacity - stream.total_out;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    OWNED_FD fd = status == LZMA_STREAM_END ? file_from_bytes(bytes.items, stream.total_out) : -1;
    return elf_from_fd(fd);
}
