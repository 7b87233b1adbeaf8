// SPDX-License-Identifier: GPL-3.0-or-later
#include "functions.h"

#include "base/vec.h"
#include "binaries/cache.h"
#include "binaries/elf_file.h"

#include <err.h>

struct file {
    VEC(GElf_Phdr) segments;
    VEC(struct code_range) sections;  // the PLTs and GOTs, .init and .fini
    VEC(struct code_range) functions; // sorted
    bool has_symbols;
};

struct functions {
    char **debug_directories;
    GHashTable *files; // by binary
};

static enum code_kind kind_of_symbol(const char *name)
{
    if (g_str_has_prefix(name, "__x86_indirect_thunk") ||
        g_str_has_prefix(name, "__llvm_retpoline"))
        return CODE_STUB;
    bool is_part = strstr(name, ".cold") || strstr(name, ".__part.") ||
                   g_str_equal(name, "__x86_return_thunk");
    return is_part ? CODE_PART : CODE_FUNCTION;
}

static bool is_function(Elf *elf, const GElf_Sym *symbol)
{
    GElf_Shdr section;
    int type = GELF_ST_TYPE(symbol->st_info);
    bool is_entry = type == STT_FUNC || type == STT_GNU_IFUNC ||
                    (type == STT_NOTYPE && GELF_ST_BIND(symbol->st_info) != STB_LOCAL);
    return is_entry && gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) &&
           section.sh_flags & SHF_EXECINSTR;
}

static bool add_symbols(struct file *file, Elf *elf, const char *table_name)
{
    Elf_Scn *table = elf ? elf_find_section(elf, table_name) : NULL;
    GElf_Shdr header;
    if (!gelf_getshdr(table, &header))
        return false;
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name && is_function(elf, &symbol))
            vec_push(&file->functions,
                     (struct code_range){symbol.st_value, symbol.st_value + symbol.st_size,
                                         kind_of_symbol(name)});
    }
    return true;
}

static bool add_symbols_of(struct file *file, int opened)
{
    OWNED_FD fd = opened;
    g_autoptr(Elf) elf = elf_from_fd(fd);
    return add_symbols(file, elf, ".symtab");
}

static bool add_hidden_symbols(struct file *file, struct binary *binary, char **directories)
{
    if (add_symbols_of(file, file_open("%s.symbols", binary_path(binary))))
        return true;
    struct build_id id = binary_build_id(binary);
    for (char **directory = directories; id.size && *directory; directory++) {
        g_autofree char *path = build_id_path(*directory, &id);
        if (add_symbols_of(file, file_open("%s.debug", path)))
            return true;
    }
    return false;
}

// From the search table. All linkers write that, and the extents in the FDEs, in one encoding.
static void add_fdes(struct file *file, Elf *elf)
{
    const uint32_t usual_header = 0x3b031b01;
    Elf_Scn *section = elf_find_section(elf, ".eh_frame_hdr");
    struct cursor table = elf_section_bytes(section);
    Elf_Scn *frames = elf_find_section(elf, ".eh_frame");
    GElf_Shdr header, frames_header;
    if (!gelf_getshdr(section, &header) || !gelf_getshdr(frames, &frames_header) ||
        cursor_u32(&table) != usual_header)
        return;
    cursor_u32(&table);
    for (uint32_t count = cursor_u32(&table); count > 0 && !table.failed; count--) {
        uint64_t start = header.sh_addr + (int32_t)cursor_u32(&table);
        uint64_t fde = header.sh_addr + (int32_t)cursor_u32(&table) - frames_header.sh_addr;
        struct cursor size = cursor_slice(elf_section_bytes(frames), fde + 12, 4);
        vec_push(&file->functions,
                 (struct code_range){start, start + cursor_u32(&size), CODE_FUNCTION});
    }
}

static void add_layout(struct file *file, Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            vec_push(&file->segments, segment);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; gelf_getshdr(section = elf_nextscn(elf, section), &header);) {
        const char *name = elf_section_name(elf, &header);
        bool is_plt = g_str_has_prefix(name, ".plt") || g_str_equal(name, ".iplt");
        // Each is one function, which has no FDE.
        if (g_str_equal(name, ".init") || g_str_equal(name, ".fini"))
            vec_push(&file->sections,
                     (struct code_range){header.sh_addr, header.sh_addr + header.sh_size,
                                         CODE_FUNCTION});
        if (is_plt || g_str_has_prefix(name, ".got"))
            vec_push(&file->sections,
                     (struct code_range){header.sh_addr, header.sh_addr + header.sh_size,
                                         is_plt ? CODE_STUB : CODE_GOT});
    }
}

static int compare_ranges(const void *left, const void *right)
{
    const struct code_range *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

static struct file *file_of(struct functions *functions, struct binary *binary)
{
    struct file *file = g_hash_table_lookup(functions->files, binary);
    if (file)
        return file;
    OWNED_FD fd = binary_open(binary);
    g_autoptr(Elf) elf = elf_from_fd(fd);
    if (!elf)
        errx(EXIT_FAILURE, "cannot read %s", binary_path(binary));
    file = g_new0(struct file, 1);
    g_hash_table_insert(functions->files, binary, file);
    add_layout(file, elf);
    file->has_symbols = add_hidden_symbols(file, binary, functions->debug_directories) ||
                        add_symbols(file, elf, ".symtab");
    if (!file->has_symbols) {
        add_symbols(file, elf, ".dynsym");
        add_fdes(file, elf);
    }
    vec_sort(&file->functions, compare_ranges);
    return file;
}

// A function without a size reaches to the next one.
static struct code_range find_in_file(const struct file *file, uint64_t address)
{
    VEC_FOREACH(section, &file->sections)
        if (section->start <= address && address < section->end)
            return *section;
    size_t low = 0, high = file->functions.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (file->functions.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct code_range *last = low ? &file->functions.items[low - 1] : NULL;
    return last && (address < last->end || last->start == last->end) ? *last
                                                                     : (struct code_range){0};
}

struct code_range functions_find(struct functions *functions, const struct space *space,
                                 uint64_t code, uint64_t address)
{
    const struct mapping *mapping = space_find(space, code);
    if (!mapping)
        return (struct code_range){0};
    const struct file *file = file_of(functions, mapping->binary);
    uint64_t offset = code - mapping->start + mapping->offset;
    VEC_FOREACH(segment, &file->segments) {
        if (offset - segment->p_offset < segment->p_filesz) {
            uint64_t bias = code - (offset - segment->p_offset + segment->p_vaddr);
            struct code_range range = find_in_file(file, address - bias);
            return range.kind == CODE_UNKNOWN
                       ? range
                       : (struct code_range){range.start + bias, range.end + bias, range.kind};
        }
    }
    return (struct code_range){0};
}

static void print_if_stripped(void *binary, void *file, void *context G_GNUC_UNUSED)
{
    if (!((struct file *)file)->has_symbols)
        printf("no symbols\t%s\n", binary_path(binary));
}

void functions_print_stripped(const struct functions *functions)
{
    g_hash_table_foreach(functions->files, print_if_stripped, NULL);
}

static void file_free(void *data)
{
    struct file *file = data;
    vec_free(&file->segments);
    vec_free(&file->sections);
    vec_free(&file->functions);
    g_free(file);
}

struct functions *functions_new(char **debug_directories)
{
    struct functions functions = {debug_directories,
                                  g_hash_table_new_full(NULL, NULL, NULL, file_free)};
    return g_memdup2(&functions, sizeof functions);
}

void functions_free(struct functions *functions)
{
    g_hash_table_destroy(functions->files);
    g_free(functions);
}
