// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/dwarf/lambdas.h"

#include "base/vec.h"

#include <dwarf.h>

bool dwarf_is_lambda(Dwarf_Die *type)
{
    if (dwarf_tag(type) != DW_TAG_structure_type || dwarf_diename(type))
        return false;
    Dwarf_Die member;
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
        const char *name = dwarf_diename(&member) ?: "";
        if (g_str_has_suffix(name, "<lambda>") ||
            (g_str_has_prefix(name, "operator()") && dwarf_hasattr(&member, DW_AT_artificial)))
            return true;
    }
    return false;
}

static uint64_t position_of(Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0, column = 0;
    dwarf_formudata(dwarf_attr(type, DW_AT_decl_line, &attribute), &line);
    dwarf_formudata(dwarf_attr(type, DW_AT_decl_column, &attribute), &column);
    return line << 32 | column;
}

unsigned dwarf_lambda_number(Dwarf_Die *type, Dwarf_Die *owner)
{
    unsigned number = 1;
    OWNED_VEC(Dwarf_Die) scopes = {0};
    vec_push(&scopes, *owner);
    while (scopes.count) {
        Dwarf_Die scope = scopes.items[--scopes.count], child;
        for (int end = dwarf_child(&scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
            if (dwarf_tag(&child) == DW_TAG_lexical_block)
                vec_push(&scopes, child);
            else if (dwarf_is_lambda(&child))
                number += (COMPARE(position_of(&child), position_of(type))
                               ?: COMPARE(child.addr, type->addr)) < 0;
        }
    }
    return number;
}

static bool find_start(Dwarf_Die *function, Dwarf_Addr *start)
{
    Dwarf_Addr base, end;
    return dwarf_ranges(function, 0, &base, start, &end) > 0;
}

// gcc puts the copies of a function that it also inlined at the top of the unit.
static bool find_copy(Dwarf_Die *function, Dwarf_Addr *start)
{
    Dwarf_Die unit, copy, origin;
    Dwarf_Attribute attribute;
    if (!dwarf_diecu(function, &unit, NULL, NULL))
        return false;
    for (int end = dwarf_child(&unit, &copy); !end; end = dwarf_siblingof(&copy, &copy))
        if (dwarf_formref_die(dwarf_attr(&copy, DW_AT_abstract_origin, &attribute), &origin) &&
            origin.addr == function->addr && find_start(&copy, start))
            return true;
    return false;
}

const char *dwarf_lambda_symbol(Dwarf_Die *function, const struct symbol_table *table)
{
    Dwarf_Addr start;
    if (!find_start(function, &start) && !find_copy(function, &start))
        return NULL;
    const struct symbol *symbol = symbol_table_find(table, start);
    return symbol && symbol->start == start ? symbol->name : NULL;
}
