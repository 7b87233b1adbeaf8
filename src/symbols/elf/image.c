// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/elf/image.h"

#include "binaries/debug_file.h"
#include "binaries/debug_sections.h"
#include "unwind/tables/tables.h"

static void read_segments(struct image *image)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(image->elf, i, &header); i++)
        if (header.p_type == PT_LOAD && (header.p_flags & PF_X))
            vec_push(&image->code_segments,
                     (struct code_segment){header.p_offset, header.p_filesz, header.p_vaddr});
}

struct image *image_open(struct binary *binary)
{
    OWNED(image) *image = g_new0(struct image, 1);
    image->binary = binary;
    image->dwarf_fd = binary_open(binary);
    image->elf = elf_from_fd(image->dwarf_fd);
    if (!gelf_getehdr(image->elf, &image->header))
        return NULL;
    read_segments(image);

    bool has_all_symbols = elf_symbols_add(image->elf, &image->table);
    if (!elf_find_debug_section(image->elf, "info")) {
        close(image->dwarf_fd);
        image->dwarf_fd = binary_open_debug(binary, true);
        image->debug_elf = elf_from_fd(image->dwarf_fd);
        has_all_symbols |= elf_symbols_add(image->debug_elf, &image->table);
        if (!elf_find_debug_section(image->debug_elf, "info")) {
            fd_cleanup(&image->dwarf_fd);
            image->dwarf_fd = -1;
        }
    }
    if (!has_all_symbols) {
        image->mini_debug_elf = elf_open_mini_debug_info(image->elf);
        elf_symbols_add(image->mini_debug_elf, &image->table);
    }
    symbol_table_index(&image->table);
    return g_steal_pointer(&image);
}

void image_free(struct image *image)
{
    if (image->unwind_tables)
        unspool_module_close(image->unwind_tables);
    elf_end(image->unwind_elf);
    elf_end(image->mini_debug_elf);
    elf_end(image->debug_elf);
    elf_end(image->elf);
    fd_cleanup(&image->dwarf_fd);
    vec_free(&image->table.symbols);
    vec_free(&image->code_segments);
    g_free(image);
}

uint64_t image_address_of_offset(const struct image *image, uint64_t offset)
{
    VEC_FOREACH(segment, &image->code_segments)
        if (offset - segment->offset < segment->size)
            return offset - segment->offset + segment->address;
    return offset;
}

struct cursor image_code(const struct image *image, uint64_t start, uint64_t end)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(image->elf, &size);
    VEC_FOREACH(segment, &image->code_segments) {
        struct cursor code = cursor_slice(cursor_over(bytes, size), segment->offset, segment->size);
        if (start - segment->address < segment->size)
            return cursor_slice(code, start - segment->address, end - start);
    }
    return (struct cursor){.failed = true};
}

struct unspool_module *image_module(struct image *image)
{
    if (!image->unwind_elf && (image->unwind_elf = binary_open_elf(image->binary)))
        image->unwind_tables = unspool_module_open(image->unwind_elf, NULL);
    return image->unwind_tables;
}

static bool find_extent(struct image *image, uint64_t address, struct extent *function)
{
    struct unspool_module *module = image_module(image);
    if (!module)
        return false;
    function->is_inferred =
        !tables_find_function(module, address, &function->start, &function->end);
    return !function->is_inferred ||
           unspool_module_find_function(module, address, &function->start, &function->end);
}

static bool is_label(const struct image *image, const struct symbol *symbol)
{
    return symbol_table_best_alias(&image->table, symbol)->may_be_label;
}

// A symbol of no size names only the function that it lies in.
static const struct symbol *name_extent(struct image *image, const struct symbol *nearest,
                                        const struct extent *code)
{
    const struct symbol *first = symbol_table_find(&image->table, code->start);
    if (first && (!first->has_no_size || first->start < code->start))
        first = NULL;
    if (!nearest || nearest->start < code->start)
        return first;
    return first && is_label(image, nearest) ? first : nearest;
}

// Whether code without a symbol lies between a function's symbol and one of its labels.
static bool precedes_label_of(const struct symbol_table *table, const struct symbol *symbol)
{
    const struct symbol *next = symbol_table_find(table, symbol->end);
    return next && symbol_table_label_owner(table, next) == symbol_table_label_owner(table, symbol);
}

bool image_find_function(struct image *image, uint64_t address, struct extent *function)
{
    const struct symbol_table *table = &image->table;
    const struct symbol *symbol = symbol_table_find(table, address);
    struct extent code = {0};
    bool is_settled = symbol && (!symbol->has_no_size || precedes_label_of(table, symbol));
    if (!is_settled && find_extent(image, address, &code))
        code.symbol = name_extent(image, symbol, &code);
    else if (is_settled || (symbol && !find_extent(image, symbol->start, &code)))
        code =
            (struct extent){symbol->start, symbol->end, .symbol = symbol}; // nothing says otherwise
    else
        return false;
    if (code.symbol) {
        code.symbol = symbol_table_label_owner(table, code.symbol);
        code.start = code.symbol->start;
    }
    *function = code;
    return true;
}
