// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/object.h"

#include "symbols/demangle.h"
#include "symbols/dwarf/lookup.h"
#include "symbols/dwarf/twins.h"
#include "symbols/elf/folding.h"
#include "symbols/elf/ifunc.h"
#include "symbols/elf/plt.h"
#include "symbols/go/lookup.h"
#include "unwind/sort.h"

#include <inttypes.h>

enum {
    ALIASES_MAX = 64,
    TWINS_DESCRIBED_MAX = 64, // a linker may fold thousands, which then get only their names
};

struct namer {
    struct image *image;
    struct plt *plt;
    struct ifuncs *ifuncs;
    struct arena *arena;
    bool linker_folds;
    struct dwarf_twins *described_twins; // or NULL, if the symbols tell of all
    queries twin_queries;
    // The last function, since addresses come in order.
    struct extent function;
    const char *name;
    const char *const *aliases;
    const struct resolution *twins; // with names only
};

void resolution_set_function(struct resolution *result, const char *function, struct arena *arena)
{
    struct source_frame *frame = arena_adopt(arena, g_new0(struct source_frame, 1));
    frame->function = function;
    result->frames = frame;
    result->frame_count = 1;
}

const char *name_by_address(const char *path, uint64_t address, struct arena *arena)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    int length = strlen(name) - (g_str_has_suffix(name, DELETED_MARK) ? strlen(DELETED_MARK) : 0);
    return arena_printf(arena, "%.*s+0x%" PRIx64, length, name, address);
}

static const char *const *list_aliases(const struct namer *namer, const symbol_list *symbols,
                                       const struct symbol *shown)
{
    GPtrArray *aliases = g_ptr_array_new();
    for (size_t i = 0; namer->name && i < symbols->count && i < ALIASES_MAX; i++) {
        if (symbols->items[i] == shown)
            continue;
        g_autofree char *alias = demangle(symbols->items[i]->name);
        if (!g_str_equal(alias, namer->name) &&
            !g_ptr_array_find_with_equal_func(aliases, alias, g_str_equal, NULL))
            g_ptr_array_add(aliases, arena_adopt(namer->arena, g_steal_pointer(&alias)));
    }
    if (!aliases->len)
        return (void *)g_ptr_array_free(aliases, true);
    g_ptr_array_add(aliases, NULL);
    return arena_adopt(namer->arena, g_ptr_array_free(aliases, false));
}

static const struct symbol *best_of(const symbol_list *symbols)
{
    const struct symbol *best = NULL;
    VEC_FOREACH(symbol, symbols)
        if (!best || symbol_is_better(*symbol, best))
            best = *symbol;
    return best;
}

static bool name_folded_function(struct namer *namer, const struct extent *function)
{
    g_autoptr(GPtrArray) described = g_ptr_array_new();
    struct folding_evidence evidence = {
        namer->linker_folds, described,
        namer->described_twins ? dwarf_twins_find(namer->described_twins, function, described) : 0};
    const char *const *names =
        folded_names(&namer->image->table, function->symbol, &evidence, namer->arena);
    if (!names)
        return false;
    size_t count = g_strv_length((char **)names);
    struct resolution *twins = arena_adopt(namer->arena, g_new0(struct resolution, count));
    for (size_t i = 0; i < count; i++)
        resolution_set_function(&twins[i], names[i], namer->arena);
    namer->name = arena_adopt(namer->arena, join_folded_names(names));
    namer->aliases = names;
    namer->twins = twins;
    return true;
}

// Each twin has inlined calls and lines of its own.
static void ask_for_twins(struct namer *namer, struct query *query)
{
    size_t count = g_strv_length((char **)namer->aliases);
    query->has_no_unit = true;
    query->result->twins = namer->twins;
    if (count > TWINS_DESCRIBED_MAX || namer->image->dwarf_fd < 0)
        return;
    struct resolution *twins = arena_adopt(namer->arena, g_new0(struct resolution, count));
    struct source_frame *frames = arena_adopt(namer->arena, g_new0(struct source_frame, count));
    for (size_t i = 0; i < count; i++) {
        frames[i].function = namer->aliases[i];
        twins[i] =
            (struct resolution){&frames[i], 1, .function_offset = query->result->function_offset};
        vec_push(&namer->twin_queries,
                 (struct query){query->address, &twins[i], &frames[i], .is_twin = true,
                                .has_one_description = !namer->linker_folds});
    }
    query->result->twins = twins;
}

static void name_function(struct namer *namer, const struct extent *function)
{
    namer->function = *function;
    namer->twins = NULL;
    if (name_folded_function(namer, function))
        return;
    const struct symbol_table *table = &namer->image->table;
    CLEANUP(vec_cleanup) symbol_list names = {0};
    ifuncs_find_owners(namer->ifuncs, function, &names);
    const struct symbol *shown =
        function->symbol ? symbol_table_best_alias(table, function->symbol) : best_of(&names);
    ifuncs_find_guests(namer->ifuncs, function, &names);
    shown = shown ?: best_of(&names);
    for (const struct symbol *alias = function->symbol; alias;
         alias = symbol_table_next_alias(table, alias))
        vec_push(&names, alias);

    namer->name = shown ? arena_adopt(namer->arena, demangle(shown->name)) : NULL;
    namer->aliases = list_aliases(namer, &names, shown);
}

// Addresses come in order, and a function without a symbol takes long to find.
static bool find_function(const struct namer *namer, uint64_t address, struct extent *function)
{
    const struct extent *last = &namer->function;
    if (last->symbol || last->is_inferred || address < last->start || address >= last->end ||
        symbol_table_find(&namer->image->table, address))
        return image_find_function(namer->image, address, function);
    *function = *last;
    return true;
}

static void name_from_symbols(struct namer *namer, struct query *query, struct source_frame *frame)
{
    struct resolution *result = query->result;
    const char *name = NULL;
    const struct symbol *stub = plt_find(namer->plt, query->address);
    struct extent function = {.start = query->address};
    if (stub) {
        g_autofree char *target = demangle(stub->name);
        name = arena_printf(namer->arena, "%s@plt", target);
        function.start = stub->start;
    } else if (find_function(namer, query->address, &function)) {
        if (function.start != namer->function.start || function.symbol != namer->function.symbol)
            name_function(namer, &function);
        name = namer->name;
        result->aliases = namer->aliases;
    }
    result->address = query->address;
    result->function_offset = query->address - function.start;
    frame->function = name;
    result->frames = query->frames = frame;
    result->frame_count = 1;
    query->has_no_unit = stub;
    if (result->aliases && namer->twins)
        ask_for_twins(namer, query);
}

static void name_the_rest_by_address(const struct image *image, const queries *wanted,
                                     struct arena *arena)
{
    const char *name = NULL;
    uint64_t named = 0;
    VEC_FOREACH(query, wanted) {
        const char **function = &query->frames[query->result->frame_count - 1].function;
        uint64_t start = query->address - query->result->function_offset;
        if (*function)
            continue;
        if (!name || start != named)
            name = name_by_address(binary_path(image->binary), named = start, arena);
        *function = name;
    }
}

const char *object_resolve(struct image *image, queries *wanted,
                           const struct symbols_options *options, struct arena *arena)
{
    sort_by_address(wanted->items, wanted->count, sizeof *wanted->items, compare_leading_address);
    OWNED(plt) *plt = plt_new(image);
    OWNED(ifuncs) *ifuncs = ifuncs_new(image);
    // The DWARF of a kernel module would need relocating.
    bool has_dwarf = image->dwarf_fd >= 0 && image->header.e_type != ET_REL;
    OWNED(dwarf_twins) *described_twins =
        has_dwarf && image_may_lack_folded_symbols(image) ? dwarf_twins_new(image, arena) : NULL;
    struct namer namer = {.image = image,
                          .described_twins = described_twins,
                          .plt = plt,
                          .ifuncs = ifuncs,
                          .arena = arena,
                          .linker_folds = image_may_be_folded(image)};
    struct source_frame *frames = arena_adopt(arena, g_new0(struct source_frame, wanted->count));
    VEC_FOREACH(query, wanted)
        name_from_symbols(&namer, query, frames++);
    VEC_FOREACH(query, &namer.twin_queries)
        vec_push(wanted, *query);
    if (namer.twin_queries.count)
        vec_sort(wanted, compare_leading_address);
    vec_free(&namer.twin_queries);

    const char *warning = NULL;
    if (has_dwarf && (options->want_inlines || options->want_lines || options->want_callees))
        warning = dwarf_lookup(image, wanted, options, arena);
    go_lookup(image, wanted, options, arena);

    name_the_rest_by_address(image, wanted, arena);
    return warning;
}
