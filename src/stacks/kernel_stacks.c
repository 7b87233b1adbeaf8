// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/kernel_stacks.h"

#include "base/diag.h"
#include "binaries/kernel_tables.h"
#include "unwind/arch/registers.h"

// The kernel, its modules and all code that it generates lie in the top 2 GiB.
#define KERNEL_CODE_START 0xffffffff80000000

// An image, and its tables from the first time that they are needed.
struct object {
    struct kernel_image *image;
    const struct kernel_search *search;
    pthread_mutex_t lock;
    bool was_sought;
    struct unspool_orc *tables; // or NULL, and then:
    enum unspool_stop absence;
};

struct kernel_view {
    struct object *object;
    const struct kernel_view *rest;
};

struct kernel_stacks {
    struct kernel_search search;
    GHashTable *objects; // by their note's payload, which each new list repeats
    GPtrArray *views;
    const struct kernel_view *view;
};

static void object_free(void *pointer)
{
    struct object *object = pointer;
    unspool_orc_close(object->tables);
    kernel_image_free(object->image);
    g_free(object);
}

static struct error *object_seek_tables(struct object *object)
{
    LOCK_FOR_SCOPE(&object->lock);
    if (object->was_sought)
        return NULL;
    object->was_sought = true;
    return kernel_tables_open(object->image, object->search, &object->tables, &object->absence);
}

struct kernel_stacks *kernel_stacks_new(const char *symfs, const char *vmlinux)
{
    struct kernel_stacks *stacks = g_new0(struct kernel_stacks, 1);
    stacks->search = (struct kernel_search){.symfs = symfs, .vmlinux = vmlinux};
    stacks->objects = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                            (GDestroyNotify)g_bytes_unref, object_free);
    stacks->views = g_ptr_array_new_with_free_func(g_free);
    return stacks;
}

void kernel_stacks_free(struct kernel_stacks *stacks)
{
    g_hash_table_destroy(stacks->objects);
    g_ptr_array_unref(stacks->views);
    g_free(stacks);
}

static struct object *intern_object(struct kernel_stacks *stacks, struct cursor payload)
{
    g_autoptr(GBytes) key = g_bytes_new(payload.at, cursor_left(&payload));
    struct object *object = g_hash_table_lookup(stacks->objects, key);
    struct kernel_image *image = object ? NULL : kernel_image_parse(payload);
    if (image) {
        object = g_new(struct object, 1);
        *object = (struct object){
            .image = image, .search = &stacks->search, .lock = PTHREAD_MUTEX_INITIALIZER};
        g_hash_table_insert(stacks->objects, g_steal_pointer(&key), object);
    }
    return object;
}

struct error *kernel_stacks_observe(struct kernel_stacks *stacks, const struct note *note)
{
    struct object *object =
        note->kind == NOTE_KERNEL_LAYOUT ? intern_object(stacks, note->payload) : NULL;
    if (!object)
        return NULL;
    bool is_kernel = !*object->image->module;
    struct kernel_view *view = g_new(struct kernel_view, 1);
    *view = (struct kernel_view){.object = object, .rest = is_kernel ? NULL : stacks->view};
    g_ptr_array_add(stacks->views, view);
    stacks->view = view;
    return is_kernel && stacks->search.vmlinux ? object_seek_tables(object) : NULL;
}

const struct kernel_view *kernel_stacks_view(const struct kernel_stacks *stacks)
{
    return stacks->view;
}

static bool find_kept_entry(struct cursor entries, uint64_t address, uint64_t *entry)
{
    while (cursor_left(&entries) >= 2 * sizeof address) {
        bool matches = cursor_u64(&entries) == address;
        *entry = cursor_u64(&entries);
        if (matches)
            return true;
    }
    *entry = 0;
    return false;
}

struct lookup {
    const struct kernel_view *view;
    struct cursor kept_entries;
};

static bool find_mapping(void *context, uint64_t address, struct unspool_mapping *mapping)
{
    const struct lookup *lookup = context;
    if (address < KERNEL_CODE_START || address == UINT64_MAX)
        return false;
    // What no table covers is generated code, such as a BPF program, and keeps frame pointers.
    *mapping = (struct unspool_mapping){
        .start = address, .end = address + 1, .absence = UNSPOOL_STOP_NO_INFO};
    if (find_kept_entry(lookup->kept_entries, address, &mapping->orc_entry))
        return true;
    if (!lookup->view)
        mapping->absence = UNSPOOL_STOP_FILE_MISSING;
    for (const struct kernel_view *view = lookup->view; view; view = view->rest) {
        struct object *object = view->object;
        if (address < object->image->start || address >= object->image->end)
            continue;
        struct error *error = object_seek_tables(object);
        if (error)
            diag_warn("some kernel stacks end early: %s", error->message);
        error_free(error);
        if (object->tables)
            unspool_orc_find(object->tables, address, mapping);
        else
            mapping->absence = object->absence;
        break;
    }
    return true;
}

static struct unspool_sample make_sample(const struct kernel_stack *stack)
{
    // No ORC entry is based on any other.
    static const struct {
        uint8_t dwarf, kernel;
    } registers[] = {
        {X86_64_SP, KERNEL_SP}, {X86_64_BP, KERNEL_BP},   {X86_64_AX, KERNEL_AX},
        {X86_64_DX, KERNEL_DX}, {X86_64_R10, KERNEL_R10}, {X86_64_R13, KERNEL_R13},
        {X86_64_DI, KERNEL_DI},
    };
    struct unspool_sample sample = {
        .size = sizeof sample,
        .arch = UNSPOOL_ARCH_X86_64,
        .ip = stack->header.registers[KERNEL_IP],
        .stack = stack->stack,
        .stack_size = stack->header.stack_size,
        .stack_hit_limit = true,
        .other_stack = stack->task_stack,
        .other_stack_address = stack->header.task_stack_address,
        .other_stack_size = stack->header.task_stack_size,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(registers); i++) {
        sample.registers[registers[i].dwarf] = stack->header.registers[registers[i].kernel];
        sample.known_registers |= 1U << registers[i].dwarf;
    }
    return sample;
}

bool kernel_walk(const struct kernel_view *view, struct unspool_walker *walker, struct cursor copy,
                 uint64_t ip, struct unspool_trace *trace, enum unspool_stop *stop)
{
    struct kernel_stack stack;
    if (!kernel_stack_parse(copy, &stack) || stack.header.registers[KERNEL_IP] != ip)
        return false;
    struct lookup lookup = {.view = view, .kept_entries = stack.entries};
    struct unspool_space space = {
        .size = sizeof space,
        .id = view ? (uintptr_t)view : KERNEL_CODE_START,
        .find = find_mapping,
        .context = &lookup,
    };
    struct unspool_sample sample = make_sample(&stack);
    *stop = unspool_walk(walker, &space, &sample, trace);
    return true;
}

void kernel_stack_keep(const struct kernel_view *view, const struct record *copy,
                       const struct chain *chain, GByteArray *stream)
{
    struct note note;
    struct kernel_stack stack;
    if (!note_parse(copy, &note) || !kernel_stack_parse(note.payload, &stack) ||
        stack.size > NOTE_PAYLOAD_MAX)
        return;
    g_autoptr(GByteArray) payload = g_byte_array_new();
    g_byte_array_append(payload, note.payload.at, stack.size);
    struct lookup lookup = {.view = view, .kept_entries = stack.entries};
    for (uint32_t i = 0; i < chain->kernel_count; i++) {
        struct unspool_mapping mapping;
        if (!find_mapping(&lookup, chain->addresses[i], &mapping) ||
            (!mapping.orc_entry && mapping.absence != UNSPOOL_STOP_NO_INFO))
            continue;
        uint64_t pair[] = {chain->addresses[i], mapping.orc_entry};
        if (payload->len + sizeof pair <= NOTE_PAYLOAD_MAX)
            g_byte_array_append(payload, (const uint8_t *)pair, sizeof pair);
    }
    note_append(stream, NOTE_KERNEL_STACK, note.time, payload->data, payload->len);
}
