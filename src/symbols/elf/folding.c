// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/elf/folding.h"

#include "symbols/demangle.h"

enum {
    NAMES_MAX = 4096,
    COMPARED_MAX = 64,
};

static bool has_comment(const struct image *image, const char *prefix)
{
    Elf *const files[] = {image->elf, image->debug_elf};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        struct cursor comments = elf_section_bytes(elf_find_section(files[i], ".comment"));
        while (cursor_left(&comments)) {
            if (g_str_has_prefix(cursor_string(&comments), prefix))
                return true;
        }
    }
    return false;
}

bool image_may_be_folded(const struct image *image)
{
    return has_comment(image, "Linker: ") || has_comment(image, "mold ") ||
           elf_find_section(image->elf, ".note.gnu.gold-version") ||
           elf_find_section(image->debug_elf, ".note.gnu.gold-version");
}

bool image_may_lack_folded_symbols(const struct image *image)
{
    if (has_comment(image, "mold "))
        return true;
    if (!image_may_be_folded(image))
        return false;
    // "strip -x" and "ld -x" remove the symbols of static functions, and leave the hidden ones.
    VEC_FOREACH(symbol, &image->table.symbols) {
        if (symbol->is_static && !symbol->is_hidden)
            return false;
    }
    return true;
}

// C libraries give a function a weak name, or one with a prefix such as "__libc_", for a second.
static bool is_second_name(const struct symbol_table *table, const struct symbol *last,
                           const struct symbol *symbol)
{
    const struct symbol *other = last;
    for (int i = 0; other && i < COMPARED_MAX; i++, other = symbol_table_next_alias(table, other)) {
        if (other == symbol || symbol_is_mangled(other->name))
            continue;
        if (symbol->rank == RANK_WEAK && other->rank != RANK_WEAK)
            return true;
        if (symbol->name[0] == '_' && symbol_is_better(other, symbol) &&
            g_str_has_suffix(symbol->name, other->name + strspn(other->name, "_")))
            return true;
    }
    return false;
}

static bool is_function(const struct symbol_table *table, const struct symbol *last,
                        const struct symbol *symbol, bool may_be_folded)
{
    if (symbol->was_unsized || symbol->is_ifunc || symbol->rank == RANK_OBSOLETE ||
        symbol->end != last->end)
        return false;
    if (symbol_is_mangled(symbol->name))
        return true;
    // By itself, gcc folds only the functions whose address no other file can see.
    return (may_be_folded || (symbol->is_static && symbol->name[0] != '_')) &&
           !is_second_name(table, last, symbol);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void add_functions(const struct symbol_table *table, const struct symbol *symbol,
                          bool linker_folds, GPtrArray *names)
{
    bool may_be_folded = linker_folds;
    for (const struct symbol *each = symbol; each; each = symbol_table_next_alias(table, each))
        may_be_folded |= symbol_is_mangled(each->name); // so the compiler may have done it
    for (const struct symbol *each = symbol; each && names->len < NAMES_MAX;
         each = symbol_table_next_alias(table, each))
        if (is_function(table, symbol, each, may_be_folded))
            g_ptr_array_add(names, demangle(each->name));
}

// Debug information may leave out a function's parameters.
static void add_described(const GPtrArray *described, GPtrArray *names)
{
    guint symbols = names->len;
    for (guint i = 0; i < MIN(described->len, NAMES_MAX); i++) {
        guint same = 0;
        while (same < symbols && !name_is_core_of(described->pdata[i], names->pdata[same]))
            same++;
        if (same == symbols)
            g_ptr_array_add(names, g_strdup(described->pdata[i]));
    }
}

const char *const *folded_names(const struct symbol_table *table, const struct symbol *symbol,
                                const struct folding_evidence *evidence, struct arena *arena)
{
    bool has_aliases = symbol && symbol_table_next_alias(table, symbol);
    if (!has_aliases && !evidence->described->len && !evidence->count)
        return NULL;
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    add_functions(table, symbol, evidence->linker_folds, all);
    add_described(evidence->described, all);
    g_ptr_array_sort(all, compare_names);
    // The variants of a constructor, and the clones of a function, have one demangled name.
    for (guint i = all->len; i-- > 1;)
        if (g_str_equal(all->pdata[i], all->pdata[i - 1]))
            g_ptr_array_remove_index(all, i);
    if (all->len && all->len < evidence->count)
        g_ptr_array_add(all, g_strdup(UNNAMED_TWINS));
    if (all->len < 2)
        return NULL;
    const char **names = arena_adopt(arena, g_new0(const char *, all->len + 1));
    for (guint i = 0; i < all->len; i++)
        names[i] = arena_adopt(arena, g_steal_pointer(&all->pdata[i]));
    return names;
}
