// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/kernel/names.h"

#include "symbols/demangle.h"

struct naming {
    const struct kernel_map *map;
    struct binaries *binaries;
    const kernel_queries *wanted;
    const struct symbols_options *options;
    struct arena *arena;
    uint32_t *modules; // for each query, an index or NO_ID
    const char *warning;
};

static bool find_marker(const struct image *image, const char *marker, uint64_t *address)
{
    VEC_FOREACH(symbol, &image->table.symbols) {
        if (g_str_equal(symbol->name, marker)) {
            *address = symbol->start;
            return true;
        }
    }
    return false;
}

static bool has_unnamed(const struct naming *naming, uint32_t module)
{
    for (size_t i = 0; i < naming->wanted->count; i++)
        if (naming->modules[i] == module && !naming->wanted->items[i].result->frames)
            return true;
    return false;
}

// Names what is still unnamed within one module, or within the kernel itself for NO_ID.
static void name_from_file(struct naming *naming, const struct file_identity *identity,
                           uint32_t module)
{
    if (!has_unnamed(naming, module))
        return;
    const struct kernel_map *map = naming->map;
    struct binary *binary = binaries_intern(naming->binaries, identity);
    OWNED(image) *image = image_open(binary);
    uint64_t linked_at = 0;
    uint64_t loaded_at = module == NO_ID ? map->marker_address : map->modules.items[module].start;
    bool is_usable =
        image && loaded_at && (module != NO_ID || find_marker(image, map->marker, &linked_at));
    if (identity->is_given && (image || binary_state(binary) == BINARY_CHANGED))
        naming->warning = binary_problem(binary);
    if (!is_usable)
        return;

    CLEANUP(vec_cleanup) queries within = {0};
    for (size_t i = 0; i < naming->wanted->count; i++) {
        const struct kernel_query *query = &naming->wanted->items[i];
        uint64_t address = query->address - loaded_at + linked_at;
        if (naming->modules[i] == module && !query->result->frames &&
            symbol_table_find(&image->table, address))
            vec_push(&within, (struct query){.address = address, .result = query->result});
    }
    naming->warning =
        object_resolve(image, &within, naming->options, naming->arena) ?: naming->warning;
}

static void name_from_symbol(struct naming *naming, size_t index,
                             const struct kernel_symbol *symbol)
{
    const struct kernel_query *query = &naming->wanted->items[index];
    resolution_set_function(query->result, arena_adopt(naming->arena, demangle(symbol->name)),
                            naming->arena);
    query->result->function_offset = query->address - symbol->start;
    if (symbol->module[0] && naming->modules[index] == NO_ID) {
        query->result->object_path = arena_printf(naming->arena, "%s", symbol->module);
        query->result->build_id = (struct build_id){0};
    }
}

static void name_from_recording(struct naming *naming)
{
    for (size_t i = 0; i < naming->wanted->count; i++) {
        const struct kernel_query *query = &naming->wanted->items[i];
        if (!query->result->frames && query->symbol != NO_ID)
            name_from_symbol(naming, i, &naming->map->symbols.items[query->symbol]);
    }
}

static void name_from_modules(struct naming *naming)
{
    for (size_t i = 0; i < naming->map->modules.count; i++) {
        const struct kernel_module *module = &naming->map->modules.items[i];
        if (module->build_id.size)
            name_from_file(
                naming, &(struct file_identity){.path = module->path, .build_id = module->build_id},
                i);
    }
}

static void name_from_kallsyms(struct naming *naming)
{
    CLEANUP(vec_cleanup) address_list unnamed = {0};
    VEC_FOREACH(query, naming->wanted)
        if (!query->result->frames)
            vec_push(&unnamed, query->address);
    if (!unnamed.count)
        return;
    vec_sort(&unnamed, compare_leading_address);
    OWNED_FD fd = -1;
    OWNED(kallsyms) *kallsyms =
        kernel_map_open_kallsyms(naming->map, naming->options->symfs, &unnamed, &fd);
    struct kernel_symbol symbol;
    for (size_t i = 0; i < naming->wanted->count; i++) {
        const struct kernel_query *query = &naming->wanted->items[i];
        if (!query->result->frames &&
            kernel_map_find_listed(naming->map, kallsyms, query->address, &symbol))
            name_from_symbol(naming, i, &symbol);
    }
}

static void place_in_objects(struct naming *naming)
{
    const struct kernel_map *map = naming->map;
    for (size_t i = 0; i < naming->wanted->count; i++) {
        const struct kernel_query *query = &naming->wanted->items[i];
        uint32_t index = naming->modules[i] = kernel_map_find_module(map, query->address);
        const struct kernel_module *module = index == NO_ID ? NULL : &map->modules.items[index];
        *query->result = (struct resolution){.object_path = module ? module->path : KERNEL_PATH,
                                             .build_id = module ? module->build_id : map->build_id};
    }
}

const char *kernel_resolve(const struct kernel_map *map, struct binaries *binaries,
                           const kernel_queries *wanted, const struct symbols_options *options,
                           struct arena *arena)
{
    g_autofree uint32_t *modules = g_new(uint32_t, wanted->count);
    struct naming naming = {map, binaries, wanted, options, arena, modules, NULL};
    place_in_objects(&naming);

    // From the source that says most to the one that costs most.
    struct file_identity kernel = {
        .path = options->vmlinux, .build_id = map->build_id, .is_given = true};
    if (options->vmlinux)
        name_from_file(&naming, &kernel, NO_ID);
    name_from_recording(&naming);
    name_from_modules(&naming);
    if (!map->recording->is_ours || !map->symbols.count)
        name_from_kallsyms(&naming);
    kernel = (struct file_identity){.path = KERNEL_PATH, .build_id = map->build_id};
    if (map->build_id.size && !map->symbols.count)
        name_from_file(&naming, &kernel, NO_ID);

    bool has_names = false;
    VEC_FOREACH(query, wanted) {
        struct resolution *result = query->result;
        result->address = query->address;
        has_names |= result->frames != NULL;
        if (!result->frames)
            resolution_set_function(
                result, name_by_address(result->object_path, query->address, arena), arena);
    }
    if (!has_names && !naming.warning)
        return "kernel frames have no names: the recording holds none, and no symbol list here is "
               "provably from the same kernel and boot; name the kernel's file with --vmlinux";
    return naming.warning;
}
