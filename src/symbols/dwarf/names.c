// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/dwarf/names.h"

#include "base/vec.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/lambdas.h"

#include <dwarf.h>

enum {
    NESTING_MAX = 64
};

struct dwarf_names {
    const struct symbol_table *table;
    struct arena *arena;
    // Both by the address of an entry's bytes.
    GHashTable *by_declaration;
    GHashTable *children; // a GArray of such addresses
    unsigned depth;
};

struct dwarf_names *dwarf_names_new(const struct symbol_table *table, struct arena *arena)
{
    struct dwarf_names *names = g_new0(struct dwarf_names, 1);
    names->table = table;
    names->arena = arena;
    names->by_declaration = g_hash_table_new(NULL, NULL);
    names->children = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return names;
}

void dwarf_names_free(struct dwarf_names *names)
{
    g_hash_table_destroy(names->by_declaration);
    g_hash_table_destroy(names->children);
    g_free(names);
}

static Dwarf_Die follow(Dwarf_Die die, unsigned attribute_name)
{
    Dwarf_Attribute attribute;
    Dwarf_Die next;
    for (int i = 0; i < NESTING_MAX; i++, die = next)
        if (!dwarf_formref_die(dwarf_attr(&die, attribute_name, &attribute), &next))
            break;
    return die;
}

// An entry does not know its parent, so the way to it is found from the top.
static bool step_toward(struct dwarf_names *names, Dwarf_Die *scope, const Dwarf_Die *goal)
{
    GArray *children = g_hash_table_lookup(names->children, scope->addr);
    if (!children) {
        children = g_array_new(false, false, sizeof(uint64_t));
        Dwarf_Die child;
        for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child))
            g_array_append_vals(children, &(uint64_t){(uintptr_t)child.addr}, 1);
        g_hash_table_insert(names->children, scope->addr, children);
    }
    size_t after =
        first_not_below(children->data, children->len, sizeof(uint64_t), (uintptr_t)goal->addr + 1);
    if (!after)
        return false;
    void *child = (void *)(uintptr_t)g_array_index(children, uint64_t, after - 1);
    return child != goal->addr && dwarf_die_addr_die(dwarf_cu_getdwarf(goal->cu), child, scope);
}

static void append_scope(struct dwarf_names *names, GString *text, Dwarf_Die *scope,
                         Dwarf_Die *owner)
{
    // Not the compiler's spelling, as that could give one name to two lambdas.
    if (dwarf_is_lambda(scope)) {
        g_string_append_printf(text, "{inlined lambda#%u}::", dwarf_lambda_number(scope, owner));
        return;
    }
    switch (dwarf_tag(scope)) {
    case DW_TAG_namespace:
        g_string_append_printf(text, "%s::", dwarf_diename(scope) ?: "(anonymous namespace)");
        break;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        g_string_append_printf(text, "%s::", dwarf_diename(scope) ?: "{unnamed type}");
        break;
    case DW_TAG_subprogram:
        g_string_printf(text, "%s::", dwarf_names_of(names, scope) ?: "{unnamed function}");
        break;
    default:
        break;
    }
}

static bool is_c(Dwarf_Die *unit)
{
    // Not dwarf_srclang(), which may open a .dwo file.
    Dwarf_Attribute attribute;
    Dwarf_Word language = 0;
    dwarf_formudata(dwarf_attr(unit, DW_AT_language, &attribute), &language);
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

// gcc gives no linkage name to a function that other files cannot see.
static char *qualify(struct dwarf_names *names, Dwarf_Die *function, const char *name)
{
    Dwarf_Die declaration = follow(*function, DW_AT_specification), scope;
    GString *text = g_string_new(NULL);
    if (dwarf_diecu(&declaration, &scope, NULL, NULL) && !is_c(&scope)) {
        Dwarf_Die owner = scope;
        for (int i = 0; i < NESTING_MAX && step_toward(names, &scope, &declaration); i++) {
            append_scope(names, text, &scope, &owner);
            if (dwarf_tag(&scope) != DW_TAG_lexical_block)
                owner = scope;
        }
        const char *symbol =
            dwarf_is_lambda(&owner) ? dwarf_lambda_symbol(function, names->table) : NULL;
        if (symbol) {
            g_string_free(text, true);
            return demangle(symbol);
        }
    }
    return g_string_free(g_string_append(text, name), false);
}

static char *make_name(struct dwarf_names *names, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *symbol = dwarf_formstring(
        dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute)
            ?: dwarf_attr_integrate(function, DW_AT_MIPS_linkage_name, &attribute));
    const char *name = dwarf_diename(function);
    // In C a linkage name is an assembler label, such as glibc's __GI_memcpy.
    if (symbol && (!name || symbol_is_mangled(symbol)))
        return demangle(symbol);
    return name ? qualify(names, function, name) : NULL;
}

const char *dwarf_names_of(struct dwarf_names *names, Dwarf_Die *function)
{
    Dwarf_Die origin = follow(*function, DW_AT_abstract_origin);
    char *name = g_hash_table_lookup(names->by_declaration, origin.addr);
    if (name || names->depth == NESTING_MAX)
        return name;
    // Damaged entries may form a circle, which this placeholder breaks.
    g_hash_table_insert(names->by_declaration, origin.addr, "?");
    names->depth++;
    name = arena_adopt(names->arena, make_name(names, &origin));
    names->depth--;
    g_hash_table_insert(names->by_declaration, origin.addr, name);
    return name;
}
