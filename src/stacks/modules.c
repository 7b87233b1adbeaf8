// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/modules.h"

#include "base/vec.h"

struct module {
    struct binary *binary;
    pthread_mutex_t opening; // so that one large file holds up only those who need it
    bool was_opened;
    Elf *elf, *debug_elf;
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

void modules_free(struct modules *modules)
{
    VEC_FOREACH(slot, &modules->by_binary) {
        struct module *module = *slot;
        if (!module)
            continue;
        if (module->tables)
            unspool_module_close(module->tables);
        elf_end(module->debug_elf);
        elf_end(module->elf);
        g_free(module);
    }
    vec_free(&modules->by_binary);
    g_free(modules);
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
    return module->debug_elf = binary_open_debug_elf(module->binary, false);
}

static void open_once(struct module *module)
{
    LOCK_FOR_SCOPE(&module->opening);
    if (module->was_opened)
        return;
    module->was_opened = true;
    module->elf = binary_open_elf(module->binary);
    if (module->elf) {
        struct unspool_module_options options = {sizeof options, find_debug_file, module};
        module->tables = unspool_module_open(module->elf, &options);
        module->absence = UNSPOOL_STOP_NO_INFO;
    } else {
        bool has_changed = binary_state(module->binary) == BINARY_CHANGED;
        module->absence = has_changed ? UNSPOOL_STOP_FILE_CHANGED : UNSPOOL_STOP_FILE_MISSING;
    }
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

void module_space_init(struct module_space *result, struct modules *modules,
                       const struct space *space)
{
    uint64_t id = (uintptr_t)space ?: (uintptr_t)modules;
    *result = (struct module_space){
        .view = {.size = sizeof result->view, .id = id, .find = find_mapping, .context = result},
        .modules = modules,
        .space = space,
    };
}
