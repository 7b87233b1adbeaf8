// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/elf/folding.h"

#include "symbols/demangle.h"

enum {
    NAMES_MAX = 4096,
    COMPARED_MAX = 64,
};

static bool names_folding_linker(Elf *elf)
{
    struct cursor comments = elf_section_bytes(elf_find_section(elf, ".comment"));
    while (cursor_left(&comments)) {
        const char *comment = cursor_string(&comments);
        if (g_str_has_prefix(comment, "Linker: ") || g_str_has_prefix(comment, "mold "))
            return true;
    }
    return elf_find_section(elf, ".note.gnu.gold-version");
}

bool image_may_be_folded(const struct image *image)
{
    return names_folding_linker(image->elf) || names_folding_linker(image->debug_elf);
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

const char *const *folded_names(const struct symbol_table *table, const struct symbol *symbol,
                                bool linker_folds, struct arena *arena)
{
    if (!symbol || !symbol_table_next_alias(table, symbol))
        return NULL;
    bool may_be_folded = linker_folds;
    for (const struct symbol *each = symbol; each; each = symbol_table_next_alias(table, each))
        may_be_folded |= symbol_is_mangled(each->name); // so the compiler may have done it
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    for (const struct symbol *each = symbol; each && all->len < NAMES_MAX;
         each = symbol_table_next_alias(table, each))
        if (is_function(table, symbol, each, may_be_folded))
            g_ptr_array_add(all, demangle(each->name));
    // The variants of a constructor, and the clones of a function, have one demangled name.
    g_ptr_array_sort(all, compare_names);
    if (!all->len || g_str_equal(all->pdata[0], all->pdata[all->len - 1]))
        return NULL;
    const char **names = arena_adopt(arena, g_new0(const char *, all->len + 1));
    for (size_t i = 0, count = 0; i < all->len; i++)
        if (!count || !g_str_equal(all->pdata[i], names[count - 1]))
            names[count++] = arena_adopt(arena, g_steal_pointer(&all->pdata[i]));
    return names;
}
