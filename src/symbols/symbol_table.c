// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/symbol_table.h"

#include "base/idmap.h"
#include "unwind/sort.h"

int compare_leading_address(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

// Of those with one start, outer symbols come first, and those of no size last.
static int compare_symbols(const void *left_item, const void *right_item)
{
    const struct symbol *left = left_item, *right = right_item;
    return COMPARE(left->start, right->start) ?: COMPARE(left->has_no_size, right->has_no_size)
                                              ?: COMPARE(right->end, left->end);
}

static void sort_symbols(struct symbol_table *table)
{
    const struct symbol *symbols = table->symbols.items;
    for (size_t i = 1; i < table->symbols.count; i++) {
        if (compare_symbols(&symbols[i - 1], &symbols[i]) > 0) {
            sort_by_address(table->symbols.items, table->symbols.count, sizeof *symbols,
                            compare_symbols);
            return;
        }
    }
}

static uint32_t innermost_at(const struct symbol *symbols, uint32_t last, uint64_t address)
{
    while (last != NO_ID && symbols[last].end <= address)
        last = symbols[last].enclosing;
    return last;
}

void symbol_table_index(struct symbol_table *table)
{
    sort_symbols(table);
    struct symbol *symbols = table->symbols.items;
    uint32_t kept = 0;
    for (size_t i = 0, next = 0; i < table->symbols.count; i++) {
        struct symbol symbol = symbols[i];
        symbol.enclosing = innermost_at(symbols, kept - 1, symbol.start);
        while (next < table->symbols.count && (next <= i || symbols[next].start == symbol.start))
            next++;
        if (symbol.has_no_size && symbol.enclosing != NO_ID) {
            const struct symbol *outer = &symbols[symbol.enclosing];
            if (outer->start != symbol.start)
                continue; // a label within a function
            symbol.end = outer->end;
            symbol.has_no_size = outer->has_no_size;
        } else if (symbol.has_no_size && next < table->symbols.count) {
            symbol.end = MIN(symbol.end, symbols[next].start);
        }
        if (symbol.end > symbol.start)
            symbols[kept++] = symbol;
    }
    table->symbols.count = kept;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    uint32_t after = FIRST_NOT_BELOW(&table->symbols, address + 1);
    uint32_t index = innermost_at(table->symbols.items, after - 1, address);
    return index == NO_ID ? NULL : &table->symbols.items[index];
}

const struct symbol *symbol_table_next_alias(const struct symbol_table *table,
                                             const struct symbol *symbol)
{
    return symbol > table->symbols.items && symbol[-1].start == symbol->start ? symbol - 1 : NULL;
}

const struct symbol *symbol_table_label_owner(const struct symbol_table *table,
                                              const struct symbol *symbol)
{
    enum {
        LABELS_MAX = 4096
    };
    const struct symbol *label = symbol;
    while (label && !(label->may_be_label && strchr(label->name, '.')))
        label = symbol_table_next_alias(table, label);
    // A label at the very end of a function has the address of the next.
    if (!label || !symbol_table_best_alias(table, symbol)->may_be_label)
        return symbol;
    size_t length = strcspn(label->name, ".");
    for (size_t i = symbol - table->symbols.items + 1, left = LABELS_MAX; i-- > 0 && left--;) {
        const struct symbol *owner = &table->symbols.items[i];
        if (strncmp(owner->name, label->name, length) == 0 && !owner->name[length])
            return symbol_table_find(table, owner->start);
    }
    return symbol;
}

// Linker scripts mark the bounds of a section so, and its first function shares the address.
static bool is_boundary(const char *name)
{
    return g_str_has_prefix(name, "__") &&
           (g_str_has_suffix(name, "_start") || g_str_has_suffix(name, "_end"));
}

bool symbol_is_better(const struct symbol *symbol, const struct symbol *other)
{
    int order = COMPARE(symbol->rank == RANK_OBSOLETE, other->rank == RANK_OBSOLETE);
    order = order ?: COMPARE(symbol->may_be_label, other->may_be_label);
    order = order ?: COMPARE(is_boundary(symbol->name), is_boundary(other->name));
    order = order ?: COMPARE(strspn(symbol->name, "_"), strspn(other->name, "_"));
    order = order ?: COMPARE(symbol->rank, other->rank);
    order = order ?: COMPARE(strcspn(symbol->name, "@"), strcspn(other->name, "@"));
    return (order ?: strcmp(symbol->name, other->name)) < 0;
}

const struct symbol *symbol_table_best_alias(const struct symbol_table *table,
                                             const struct symbol *symbol)
{
    const struct symbol *best = symbol;
    while ((symbol = symbol_table_next_alias(table, symbol)))
        if (symbol_is_better(symbol, best))
            best = symbol;
    return best;
}
