// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/modules.h"

#include "base/vec.h"
#include "binaries/exports.h"
#include "binaries/live_copy.h"

#include <stdatomic.h>

struct module {
    struct binary *binary;
    pthread_mutex_t opening; // so that one large file holds up only those who need it
    atomic_bool was_opened;
    bool has_exports;
    struct export_filter exports;
    struct loaded_elf file, debug_file;
    struct unspool_module *tables;
    enum unspool_stop absence;
};

struct modules {
    pthread_mutex_t lock;
    VEC(struct module *) by_binary;
};

struct modules *modules_new(void)
{
    struct modules *modules = g_new0(struct modules, 1);
    pthread_mutex_init(&modules->lock, NULL);
    return modules;
}

static void module_free(struct module *module)
{
    unspool_module_close(module->tables);
    loaded_elf_clear(&module->debug_file);
    loaded_elf_clear(&module->file);
    export_filter_clear(&module->exports);
    g_free(module);
}

void modules_free(struct modules *modules)
{
    VEC_FOREACH(slot, &modules->by_binary)
        g_clear_pointer(slot, module_free);
    vec_free(&modules->by_binary);
    g_free(modules);
}

void modules_retain(struct modules *modules, GHashTable *mapped)
{
    VEC_FOREACH(slot, &modules->by_binary)
        if (*slot && !g_hash_table_contains(mapped, (*slot)->binary))
            g_clear_pointer(slot, module_free);
}

static struct module *module_of(struct modules *modules, struct binary *binary)
{
    LOCK_FOR_SCOPE(&modules->lock);
    uint32_t index = binary_index(binary);
    vec_extend_to(&modules->by_binary, index + 1);
    struct module **slot = &modules->by_binary.items[index];
    if (!*slot) {
        *slot = g_new(struct module, 1);
        **slot = (struct module){.binary = binary, .opening = PTHREAD_MUTEX_INITIALIZER};
    }
    return *slot;
}

static Elf *find_debug_file(void *context)
{
    struct module *module = context;
    module->debug_file = binary_load_debug_file(module->binary);
    return module->debug_file.elf;
}

enum unspool_stop absence_of(struct binary *binary)
{
    switch (binary_state(binary)) {
    case BINARY_CHANGED:
        return UNSPOOL_STOP_FILE_CHANGED;
    case BINARY_UNREADABLE:
        return UNSPOOL_STOP_FILE_UNREADABLE;
    default:
        return UNSPOOL_STOP_FILE_MISSING;
    }
}

static void open_once(struct module *module)
{
    if (module->was_opened)
        return;
    LOCK_FOR_SCOPE(&module->opening);
    if (module->was_opened)
        return;
    module->file = binary_load(module->binary);
    if (module->file.elf) {
        struct unspool_module_options options = {sizeof options, find_debug_file, module};
        module->tables = unspool_module_open(module->file.elf, &options);
        module->absence = UNSPOOL_STOP_NO_INFO;
    } else {
        module->absence = absence_of(module->binary);
    }
    module->was_opened = true;
}

static bool find_mapping(void *context, uint64_t address, struct unspool_mapping *result)
{
    const struct module_space *space = context;
    const struct mapping *mapping = space_find(space->space, address);
    if (!mapping)
        return false;
    *result = (struct unspool_mapping){
        .start = mapping->start,
        .end = mapping->end,
        .offset = mapping->offset,
        .absence = UNSPOOL_STOP_NO_INFO,
    };
    if (!mapping_is_generated(mapping)) {
        struct module *module = module_of(space->modules, mapping->binary);
        open_once(module);
        result->module = module->tables;
        result->absence = module->absence;
    }
    return true;
}

static bool may_export(struct module *module, const char *name)
{
    LOCK_FOR_SCOPE(&module->opening);
    if (!module->has_exports && module->tables) // the unwinder can look for itself
        return true;
    if (!module->has_exports)
        module->exports = export_filter_read(module->binary);
    module->has_exports = true;
    return export_filter_passes(&module->exports, name);
}

static bool find_exporter(void *context, const char *name, uint64_t address,
                          struct unspool_mapping *result)
{
    const struct module_space *space = context;
    for (const struct mapping *mapping;
         (mapping = space_find_first(space->space, address, UINT64_MAX)); address = mapping->end) {
        if (mapping_is_generated(mapping) || binary_path(mapping->binary)[0] != '/')
            continue;
        struct module *module = module_of(space->modules, mapping->binary);
        if (!may_export(module, name))
            continue;
        *result = (struct unspool_mapping){
            .start = mapping->start, .end = mapping->end, .absence = UNSPOOL_STOP_FILE_MISSING};
        return module->exports.is_absent || find_mapping(context, mapping->start, result);
    }
    return false;
}

void module_space_init(struct module_space *result, struct modules *modules,
                       const struct space *space)
{
    uint64_t id = (uintptr_t)space ?: (uintptr_t)modules;
    *result = (struct module_space){
        .view = {.size = sizeof result->view,
                 .id = id,
                 .find = find_mapping,
                 .context = result,
                 .find_exporter = find_exporter},
        .modules = modules,
        .space = space,
    };
}
