// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/kernel_stacks.h"

#include "base/diag.h"
#include "binaries/kernel_tables.h"
#include "unwind/arch/registers.h"

// The kernel, its modules and all code that it generates lie in the top 2 GiB.
#define KERNEL_CODE_START 0xffffffff80000000

struct tables {
    struct unspool_orc *orc; // or NULL, and then:
    enum unspool_stop absence;
};

struct kernel_stacks {
    struct kernel_search search;
    pthread_mutex_t lock;
    GHashTable *by_image; // each is opened the first time that it is needed
};

static void tables_free(void *pointer)
{
    struct tables *tables = pointer;
    unspool_orc_close(tables->orc);
    g_free(tables);
}

struct kernel_stacks *kernel_stacks_new(const char *symfs, const char *vmlinux)
{
    struct kernel_stacks *stacks = g_new(struct kernel_stacks, 1);
    *stacks =
        (struct kernel_stacks){.search = {.symfs = symfs, .vmlinux = vmlinux},
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .by_image = g_hash_table_new_full(NULL, NULL, NULL, tables_free)};
    return stacks;
}

void kernel_stacks_free(struct kernel_stacks *stacks)
{
    g_hash_table_destroy(stacks->by_image);
    g_free(stacks);
}

// Sets `*result` in any case, and fails only the first time.
static struct error *tables_of(struct kernel_stacks *stacks, const struct kernel_image *image,
                               const struct tables **result)
{
    LOCK_FOR_SCOPE(&stacks->lock);
    if ((*result = g_hash_table_lookup(stacks->by_image, image)))
        return NULL;
    struct tables *tables = g_new0(struct tables, 1);
    g_hash_table_insert(stacks->by_image, (void *)image, tables);
    *result = tables;
    return kernel_tables_open(image, &stacks->search, &tables->orc, &tables->absence);
}

struct error *kernel_stacks_check(struct kernel_stacks *stacks, const struct kernel_view *view)
{
    const struct mapping *lowest = space_find_first(view->images, 0, UINT64_MAX);
    const struct kernel_image *image = lowest ? lowest->contents : NULL;
    const struct tables *tables;
    return image && !*image->module && stacks->search.vmlinux ? tables_of(stacks, image, &tables)
                                                              : NULL;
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
    struct kernel_stacks *stacks;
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
    if (!lookup->view->images)
        mapping->absence = UNSPOOL_STOP_FILE_MISSING;
    const struct kernel_image *image = kernel_view_image(lookup->view, address);
    if (!image)
        return true;
    const struct tables *tables;
    struct error *error = tables_of(lookup->stacks, image, &tables);
    if (error)
        diag_warn("some kernel stacks end early: %s", error->message);
    error_free(error);
    if (tables->orc)
        unspool_orc_find(tables->orc, address, mapping);
    else
        mapping->absence = tables->absence;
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
        .generated_frames = UNSPOOL_LAYOUT_PUSHES_FRAME_POINTER, // as BPF's compiler does
    };
    for (size_t i = 0; i < G_N_ELEMENTS(registers); i++) {
        sample.registers[registers[i].dwarf] = stack->header.registers[registers[i].kernel];
        sample.known_registers |= 1U << registers[i].dwarf;
    }
    return sample;
}

bool kernel_walk(struct kernel_stacks *stacks, const struct kernel_view *view,
                 struct unspool_walker *walker, struct cursor copy, uint64_t ip,
                 struct unspool_trace *trace, enum unspool_stop *stop)
{
    struct kernel_stack stack;
    if (!kernel_stack_parse(copy, &stack) || stack.header.registers[KERNEL_IP] != ip)
        return false;
    struct lookup lookup = {stacks, view, stack.entries};
    struct unspool_space space = {
        .size = sizeof space,
        .id = (uintptr_t)view->images ?: KERNEL_CODE_START,
        .find = find_mapping,
        .context = &lookup,
    };
    struct unspool_sample sample = make_sample(&stack);
    struct unspool_piece task_stack = {UNSPOOL_PIECE_STACK, stack.header.task_stack_address,
                                       stack.task_stack, stack.header.task_stack_size};
    sample.pieces = &task_stack;
    sample.piece_count = 1;
    *stop = unspool_walk(walker, &space, &sample, trace);
    return true;
}

bool kernel_knows_better(struct cursor entries, const struct unspool_trace *trace)
{
    // Our return addresses are one less.
    for (size_t i = 0; i < trace->count && cursor_left(&entries); i++)
        if (cursor_u64(&entries) - trace->addresses[i] > 1)
            return true;
    return false;
}

void kernel_stack_keep(struct kernel_stacks *stacks, const struct kernel_view *view,
                       const struct record *copy, const struct chain *chain, GByteArray *stream)
{
    struct note note;
    struct kernel_stack stack;
    if (!note_parse(copy, &note) || !kernel_stack_parse(note.payload, &stack) ||
        stack.size > NOTE_PAYLOAD_MAX)
        return;
    g_autoptr(GByteArray) payload = g_byte_array_new();
    g_byte_array_append(payload, note.payload.at, stack.size);
    struct lookup lookup = {stacks, view, stack.entries};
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
