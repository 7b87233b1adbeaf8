// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/kernel/names.h"

#include "symbols/demangle.h"
#include "symbols/kernel/kallsyms_search.h"

struct naming {
    const struct recording *recording;
    const struct kernel_view *view;
    struct binaries *binaries;
    const kernel_queries *wanted;
    const struct symbols_options *options;
    struct arena *arena;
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

static bool is_unnamed_in(const struct kernel_query *query, const struct kernel_module *module)
{
    return query->occupant.module == module && !query->result->frames;
}

static bool has_unnamed(const struct naming *naming, const struct kernel_module *module)
{
    VEC_FOREACH(query, naming->wanted)
        if (is_unnamed_in(query, module))
            return true;
    return false;
}

// Names what is still unnamed within one module, or within the kernel itself for NULL.
static void name_from_file(struct naming *naming, const struct file_identity *identity,
                           const struct kernel_module *module)
{
    if (!has_unnamed(naming, module))
        return;
    const struct kernel_view *view = naming->view;
    struct binary *binary = binaries_intern(naming->binaries, identity);
    OWNED(image) *image = image_open(binary);
    uint64_t linked_at = 0;
    uint64_t loaded_at = module ? module->start : view->marker_address;
    bool is_usable = image && loaded_at && (module || find_marker(image, view->marker, &linked_at));
    if (identity->is_given && (image || binary_state(binary) == BINARY_CHANGED))
        naming->warning = binary_problem(binary);
    if (!is_usable)
        return;

    CLEANUP(vec_cleanup) queries within = {0};
    VEC_FOREACH(query, naming->wanted) {
        uint64_t address = query->address - loaded_at + linked_at;
        if (is_unnamed_in(query, module) && symbol_table_find(&image->table, address))
            vec_push(&within, (struct query){.address = address, .result = query->result});
    }
    naming->warning =
        object_resolve(image, &within, naming->options, naming->arena) ?: naming->warning;
}

static void name_from_symbol(struct naming *naming, const struct kernel_query *query,
                             const struct kernel_symbol *symbol)
{
    resolution_set_function(query->result, arena_adopt(naming->arena, demangle(symbol->name)),
                            naming->arena);
    query->result->function_offset = query->address - symbol->start;
    if (symbol->module[0] && !(query->occupant.module && kernel_symbol_is_in_module(symbol))) {
        query->result->object_path = arena_printf(naming->arena, "%s", symbol->module);
        query->result->build_id = (struct build_id){0};
    }
}

static void name_from_recording(struct naming *naming)
{
    VEC_FOREACH(query, naming->wanted) {
        if (!query->result->frames && query->occupant.symbol)
            name_from_symbol(naming, query, query->occupant.symbol);
    }
}

static void name_from_modules(struct naming *naming)
{
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    VEC_FOREACH(query, naming->wanted) {
        const struct kernel_module *module = query->occupant.module;
        if (module && module->build_id.size && g_hash_table_add(tried, (void *)module))
            name_from_file(
                naming, &(struct file_identity){.path = module->path, .build_id = module->build_id},
                module);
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
        kallsyms_search(naming->recording, naming->view, naming->options->symfs, &unnamed, &fd);
    struct kernel_symbol symbol;
    VEC_FOREACH(query, naming->wanted) {
        if (!query->result->frames &&
            kallsyms_find_recorded(kallsyms, query->occupant.module, query->address, &symbol))
            name_from_symbol(naming, query, &symbol);
    }
}

// perf lists modules, and the BPF programs of processes that it does not record, only at its start.
static bool is_listed_once(const struct naming *naming, const struct kernel_query *query)
{
    // A symbol is the first member of its function.
    const struct known_function *known = (const struct known_function *)query->occupant.symbol;
    if (known)
        return known->is_announced && !known->since;
    return query->occupant.module && !query->occupant.module->load_time &&
           !naming->recording->is_ours;
}

static bool is_still_listed(const struct kallsyms *kallsyms, const struct kernel_query *query)
{
    const struct kernel_symbol *known = query->occupant.symbol;
    struct kernel_symbol symbol;
    if (!kallsyms_find(kallsyms, query->address, &symbol))
        return false;
    if (known)
        return symbol.start == known->start && g_str_equal(symbol.name, known->name);
    // The name is from the module's file, and the list may be of another build.
    const struct resolution *result = query->result;
    g_autofree char *name = demangle(symbol.name);
    return kernel_module_is_named(query->occupant.module, symbol.module) &&
           (g_str_equal(name, result->frames[result->frame_count - 1].function) ||
            (result->aliases && g_strv_contains(result->aliases, name)));
}

// Only a later list of symbols can show that such code was not replaced meanwhile.
static void doubt_code_that_has_gone(struct naming *naming)
{
    bool has_any = false;
    VEC_FOREACH(query, naming->wanted)
        has_any |= query->result->frames && is_listed_once(naming, query);
    if (!has_any)
        return;
    OWNED_FD fd = -1;
    OWNED(kallsyms) *kallsyms =
        kallsyms_search(naming->recording, naming->view, naming->options->symfs, NULL, &fd);
    if (!kallsyms) {
        naming->warning =
            "no later list of the kernel's symbols is at hand, so it could not be checked that the "
            "modules and BPF programs that perf listed were not replaced while it recorded";
        return;
    }
    VEC_FOREACH(query, naming->wanted) {
        struct resolution *result = query->result;
        if (!result->frames || !is_listed_once(naming, query) || is_still_listed(kallsyms, query))
            continue;
        const char *name = result->frames[result->frame_count - 1].function;
        resolution_set_function(result, arena_printf(naming->arena, "%s or a successor", name),
                                naming->arena);
    }
}

static void place_in_object(const struct kernel_view *view, struct kernel_query *query)
{
    // With --tail-synthesize, perf lists the modules after the samples, and without a time.
    const struct kernel_module *listed = kernel_view_module(view, query->address);
    if (!query->occupant.module && listed && !listed->load_time)
        query->occupant.module = listed;
    const struct kernel_module *module = query->occupant.module;
    *query->result = (struct resolution){.object_path = module ? module->path : KERNEL_PATH,
                                         .build_id = module ? module->build_id : view->build_id};
}

const char *kernel_resolve(const struct recording *recording, const struct kernel_view *view,
                           struct binaries *binaries, kernel_queries *wanted,
                           const struct symbols_options *options, struct arena *arena)
{
    struct naming naming = {recording, view, binaries, wanted, options, arena, NULL};
    VEC_FOREACH(query, wanted)
        place_in_object(view, query);

    // From the source that says most to the one that costs most.
    struct file_identity kernel = {
        .path = options->vmlinux, .build_id = view->build_id, .is_given = true};
    if (options->vmlinux)
        name_from_file(&naming, &kernel, NULL);
    name_from_recording(&naming);
    name_from_modules(&naming);
    doubt_code_that_has_gone(&naming);
    if (!recording->is_ours || !view->functions)
        name_from_kallsyms(&naming);
    kernel = (struct file_identity){.path = KERNEL_PATH, .build_id = view->build_id};
    if (view->build_id.size && !view->functions)
        name_from_file(&naming, &kernel, NULL);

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

struct image *kernel_open_image(const struct kernel_view *view, struct binaries *binaries,
                                const char *vmlinux, uint64_t *slide)
{
    if (!view->marker_address || (!vmlinux && !view->build_id.size))
        return NULL;
    const struct file_identity kernel = {
        .path = vmlinux ?: KERNEL_PATH, .build_id = view->build_id, .is_given = vmlinux != NULL};
    OWNED(image) *image = image_open(binaries_intern(binaries, &kernel));
    uint64_t linked_at;
    if (!image || !find_marker(image, view->marker, &linked_at))
        return NULL;
    *slide = view->marker_address - linked_at;
    return g_steal_pointer(&image);
}
