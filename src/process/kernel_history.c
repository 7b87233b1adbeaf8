// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/kernel_history.h"

#include "binaries/elf_file.h"
#include "perfdata/sideband.h"

struct kernel_history {
    const struct recording *recording;
    struct space_pool *spaces;
    GPtrArray *views; // the last is the present one
    bool is_frozen;
    GPtrArray *modules;
    GHashTable *functions; // a set
    GHashTable *images;    // by their note's payload, which each new list repeats
    GStringChunk *paths;
};

struct kernel_history *kernel_history_new(const struct recording *recording)
{
    struct kernel_history history = {
        .recording = recording,
        .spaces = space_pool_new_for_drafts(),
        .views = g_ptr_array_new_with_free_func(g_free),
        .modules = g_ptr_array_new_with_free_func(g_free),
        .functions = g_hash_table_new_full(NULL, NULL, g_free, NULL),
        .images = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                        (GDestroyNotify)kernel_image_free),
        .paths = g_string_chunk_new(1024),
    };
    const struct kernel_view unknown = {.marker = "_text"};
    g_ptr_array_add(history.views, g_memdup2(&unknown, sizeof unknown));
    return g_memdup2(&history, sizeof history);
}

void kernel_history_free(struct kernel_history *history)
{
    space_pool_free(history->spaces);
    g_ptr_array_unref(history->views);
    g_ptr_array_unref(history->modules);
    g_hash_table_unref(history->functions);
    g_hash_table_unref(history->images);
    g_string_chunk_free(history->paths);
    g_free(history);
}

const struct kernel_view *kernel_history_view(const struct kernel_history *history)
{
    return history->views->pdata[history->views->len - 1];
}

const struct kernel_view *kernel_history_freeze(struct kernel_history *history)
{
    history->is_frozen = true;
    return kernel_history_view(history);
}

static struct kernel_view *view_to_change(struct kernel_history *history)
{
    if (history->is_frozen) {
        g_ptr_array_add(history->views,
                        g_memdup2(kernel_history_view(history), sizeof(struct kernel_view)));
        space_pool_freeze(history->spaces);
        history->is_frozen = false;
    }
    return history->views->pdata[history->views->len - 1];
}

static struct build_id listed_build_id(const struct recording *recording, const char *path)
{
    VEC_FOREACH(file, &recording->files) {
        // perf lists the kernel under the path of its vmlinux, if it found one.
        bool is_vmlinux = g_str_equal(path, KERNEL_PATH) && strstr(file->path, "vmlinux");
        if (file->is_kernel && (is_vmlinux || g_str_equal(file->path, path)))
            return file->id;
    }
    return (struct build_id){0};
}

static void remove_functions(struct kernel_history *history, struct kernel_view *view,
                             uint64_t start, uint64_t end)
{
    if (start < end)
        view->functions = space_unmap(history->spaces, view->functions, start, end);
}

// Since Linux 6.4 a module's size includes data that lies elsewhere, so only its start is sure. Of
// two that seem to overlap, the lower ends where the higher starts, unless it has replaced that
// one.
static void add_module(struct kernel_history *history, struct kernel_view *view,
                       const struct kernel_module *module, uint64_t end)
{
    const struct mapping *lower = space_find(view->modules, module->start);
    uint64_t lower_end = lower ? lower->end : module->start + 1;
    const struct mapping *higher = space_find_first(view->modules, lower_end, end);
    if (higher && !module->load_time)
        end = higher->start;
    if (module->load_time)
        remove_functions(history, view, module->start, end);
    if (lower)
        view->modules = space_unmap(history->spaces, view->modules, module->start, lower_end);
    view->modules = space_overwrite(history->spaces, view->modules,
                                    &(struct mapping){module->start, end, .contents = module});
}

static bool is_rebuilt(const struct kernel_view *view, const struct kernel_module *module)
{
    if (!module->build_id.size)
        return false;
    g_autofree char *name = kernel_module_name(module);
    struct build_id running = running_module_build_id(name);
    if (!running.size || build_id_equal(&running, &module->build_id))
        return false;
    struct build_id kernel = running_kernel_build_id();
    return build_id_equal(&kernel, &view->build_id);
}

static void apply_mapping(struct kernel_history *history, const struct mmap_record *mmap,
                          uint64_t time)
{
    bool is_core = g_str_has_prefix(mmap->path, KERNEL_PATH);
    struct build_id id = mmap->build_id.size ? mmap->build_id
                                             : listed_build_id(history->recording,
                                                               is_core ? KERNEL_PATH : mmap->path);
    struct kernel_view *view = view_to_change(history);
    if (is_core) {
        view->marker = g_str_has_suffix(mmap->path, "_stext") ? "_stext" : "_text";
        view->marker_address = mmap->offset;
        if (id.size)
            view->build_id = id;
    } else if (mmap->start + mmap->size > mmap->start) {
        struct kernel_module *module = g_new(struct kernel_module, 1);
        *module = (struct kernel_module){history->modules->len + 1,
                                         g_string_chunk_insert(history->paths, mmap->path), id,
                                         mmap->start, .load_time = time};
        module->is_rebuilt = !history->recording->is_ours && is_rebuilt(view, module);
        g_ptr_array_add(history->modules, module);
        add_module(history, view, module, mmap->start + mmap->size);
    }
}

static void add_function(struct kernel_history *history, struct kernel_symbol symbol, uint64_t time,
                         bool is_announced)
{
    struct kernel_view *view = view_to_change(history);
    if (!symbol.name[0]) {
        remove_functions(history, view, symbol.start, symbol.end);
        return;
    }
    size_t name_size = strlen(symbol.name) + 1;
    struct known_function *function = g_malloc(sizeof *function + name_size);
    symbol.name = memcpy(function + 1, symbol.name, name_size);
    symbol.module = g_string_chunk_insert_const(history->paths, symbol.module);
    *function = (struct known_function){symbol, kernel_view_module(view, symbol.start), time,
                                        is_announced, kernel_symbol_is_in_module(&symbol)};
    g_hash_table_add(history->functions, function);
    view->functions =
        space_overwrite(history->spaces, view->functions,
                        &(struct mapping){symbol.start, symbol.end, .contents = function});
}

// The kernel tells only of the code that it generates. Our recorder tells of modules in this way.
static void apply_removal(struct kernel_history *history, const struct ksymbol_record *removed)
{
    struct kernel_view *view = view_to_change(history);
    const struct mapping *module = space_find(view->modules, removed->start);
    if (!removed->is_bpf && module && module->start == removed->start)
        view->modules = space_unmap(history->spaces, view->modules, module->start, module->end);
    else
        remove_functions(history, view, removed->start, removed->end);
}

static void apply_ksymbol(struct kernel_history *history, const struct record *record)
{
    struct ksymbol_record code;
    if (!ksymbol_record_parse(record, &code))
        return;
    struct kernel_symbol symbol = {code.start, code.end, code.name, code.is_bpf ? BPF_MODULE : ""};
    if (code.is_removal)
        apply_removal(history, &code);
    else
        add_function(history, symbol, record->time, true);
}

static void apply_layout(struct kernel_history *history, struct cursor payload)
{
    g_autoptr(GBytes) key = g_bytes_new(payload.at, cursor_left(&payload));
    struct kernel_image *image = g_hash_table_lookup(history->images, key);
    if (!image && (image = kernel_image_parse(payload)))
        g_hash_table_insert(history->images, g_steal_pointer(&key), image);
    if (!image || image->end <= image->start)
        return;
    struct kernel_view *view = view_to_change(history);
    view->images = space_map(history->spaces, *image->module ? view->images : NULL,
                             &(struct mapping){image->start, image->end, .contents = image});
}

static void apply_note(struct kernel_history *history, const struct note *note)
{
    struct kernel_symbol symbol;
    struct build_id id;
    if (note->kind == NOTE_KERNEL_LAYOUT)
        apply_layout(history, note->payload);
    else if (note->kind == NOTE_KERNEL_SYMBOLS && kernel_symbol_parse(note->payload, &symbol))
        add_function(history, symbol, note->time, false);
    else if (note->kind == NOTE_KERNEL_SYMBOLS && kernel_build_id_parse(note->payload, &id))
        view_to_change(history)->build_id = id;
}

void kernel_history_apply(struct kernel_history *history, const struct record *record)
{
    struct mmap_record mmap;
    struct note note;
    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
        if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
            mmap_record_parse(record, &mmap))
            apply_mapping(history, &mmap, record->time);
    } else if (record->type == PERF_RECORD_KSYMBOL) {
        apply_ksymbol(history, record);
    } else if (note_parse(record, &note)) {
        apply_note(history, &note);
    }
}

static gboolean is_not_in_set(void *function, void *same G_GNUC_UNUSED, void *set)
{
    return !g_hash_table_contains(set, function);
}

void kernel_history_compact(struct kernel_history *history)
{
    g_ptr_array_remove_range(history->views, 0, history->views->len - 1);
    struct kernel_view *view = history->views->pdata[0];
    const struct space **spaces[] = {&view->modules, &view->functions, &view->images};
    g_autoptr(GHashTable) in_use = g_hash_table_new(NULL, NULL);
    history->spaces = space_pool_compact(history->spaces, spaces, G_N_ELEMENTS(spaces), in_use);
    g_hash_table_foreach_remove(history->functions, is_not_in_set, in_use);
}
