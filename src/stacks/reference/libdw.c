// SPDX-License-Identifier: GPL-3.0-or-later
// The reference engine on libdw's frame walker.
#include "stacks/reference/reference.h"

#include "unwind/arch/registers.h"

#include <elfutils/libdwfl.h>

enum {
    THREAD_ID = 1 // any will do
};

struct cached_space {
    const struct space *space;
    Dwfl *dwfl;
    bool is_attached;
};

struct state {
    struct reference reference;
    struct cached_space spaces[REFERENCE_SPACES];
    Dwfl *dwfl;                 // of the walk in progress
    enum unspool_method method; // by which the next frame is being found
    bool is_after_signal;
};

static int find_elf(Dwfl_Module *module G_GNUC_UNUSED, void **binary,
                    const char *name G_GNUC_UNUSED, Dwarf_Addr base G_GNUC_UNUSED,
                    char **path G_GNUC_UNUSED, Elf **elf)
{
    *elf = binary_open_elf(*binary);
    return -1;
}

// The library would take only a descriptor, which the search for debug files does not give.
static int find_no_debug_file(Dwfl_Module *module G_GNUC_UNUSED, void **binary G_GNUC_UNUSED,
                              const char *name G_GNUC_UNUSED, Dwarf_Addr base G_GNUC_UNUSED,
                              const char *path G_GNUC_UNUSED, const char *link G_GNUC_UNUSED,
                              GElf_Word crc G_GNUC_UNUSED, char **found G_GNUC_UNUSED)
{
    return -1;
}

// Files are reported to the library as walks first come to them.
static Dwfl_Module *find_module(struct state *state, uint64_t address)
{
    Dwfl_Module *module = dwfl_addrmodule(state->dwfl, address);
    Dwarf_Addr start, end;
    if (module && dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL) &&
        start <= address && address < end)
        return module;
    struct reference_placement placement;
    if (!reference_place(&state->reference, address, &placement))
        return NULL;
    const struct reference_image *image = placement.image;
    const GElf_Phdr *first = &image->loads.items[0], *last = &vec_last(&image->loads);
    dwfl_report_begin_add(state->dwfl);
    module = dwfl_report_module(state->dwfl, binary_path(image->binary),
                                placement.bias + (first->p_vaddr & -first->p_align),
                                placement.bias + last->p_vaddr + last->p_memsz);
    dwfl_report_end(state->dwfl, NULL, NULL);
    void **binary;
    if (module && dwfl_module_info(module, &binary, NULL, NULL, NULL, NULL, NULL, NULL))
        *binary = image->binary;
    return module;
}

static bool cfi_covers(Dwarf_CFI *cfi, uint64_t address, bool *is_signal_frame)
{
    Dwarf_Frame *frame;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return false;
    dwarf_frame_info(frame, NULL, NULL, is_signal_frame);
    free(frame);
    return true;
}

// The library does not say whether it will use CFI for a frame, or the frame pointer.
static bool has_cfi(Dwfl_Module *module, uint64_t address, bool *is_signal_frame)
{
    Dwarf_Addr bias = 0;
    *is_signal_frame = false;
    Dwarf_CFI *cfi = dwfl_module_eh_cfi(module, &bias);
    if (cfi_covers(cfi, address - bias, is_signal_frame))
        return true;
    cfi = dwfl_module_dwarf_cfi(module, &bias);
    return cfi_covers(cfi, address - bias, is_signal_frame);
}

static int take_frame(Dwfl_Frame *frame, void *context)
{
    struct state *state = context;
    Dwarf_Addr address;
    if (!dwfl_frame_pc(frame, &address, NULL))
        return DWARF_CB_ABORT;
    if (state->method != UNSPOOL_METHOD_SAMPLED) {
        address -= !state->is_after_signal;
        if (!reference_add_frame(&state->reference, address, state->method))
            return DWARF_CB_ABORT;
    }
    state->method = has_cfi(find_module(state, address), address, &state->is_after_signal)
                        ? UNSPOOL_METHOD_CFI
                        : UNSPOOL_METHOD_FRAME_POINTER;
    return DWARF_CB_OK;
}

static pid_t next_thread(Dwfl *dwfl G_GNUC_UNUSED, void *state, void **thread_state)
{
    if (*thread_state)
        return 0;
    *thread_state = state;
    return THREAD_ID;
}

static bool read_memory(Dwfl *dwfl G_GNUC_UNUSED, Dwarf_Addr address, Dwarf_Word *word,
                        void *context)
{
    struct state *state = context;
    if (reference_read_stack(&state->reference, address, word))
        return true;
    if (state->method == UNSPOOL_METHOD_CFI)
        state->reference.missed_address = address;
    return false;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    const struct unspool_sample *sample = ((struct state *)context)->reference.sample;
    for (int number = 0; number < UNSPOOL_REGISTER_COUNT; number++)
        if (sample->known_registers >> number & 1)
            dwfl_thread_state_registers(thread, number, 1, &sample->registers[number]);
    // On x86, expressions read the instruction pointer as a register.
    if (sample->arch == UNSPOOL_ARCH_X86 || sample->arch == UNSPOOL_ARCH_X86_64)
        dwfl_thread_state_registers(thread, sample->arch == UNSPOOL_ARCH_X86 ? X86_IP : X86_64_IP,
                                    1, &sample->ip);
    dwfl_thread_state_register_pc(thread, sample->ip);
    return true;
}

static struct cached_space *find_space(struct state *state, const struct space *space)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                             .find_debuginfo = find_no_debug_file};
    struct cached_space *cached = &state->spaces[reference_space_slot(space)];
    if (cached->dwfl && cached->space == space)
        return cached;
    dwfl_end(cached->dwfl);
    *cached = (struct cached_space){.space = space, .dwfl = dwfl_begin(&callbacks)};
    if (!cached->dwfl)
        g_error("out of memory");
    return cached;
}

static enum unspool_stop walk(void *context, const struct space *space,
                              const struct unspool_sample *sample, struct unspool_trace *trace)
{
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = next_thread,
                                                    .memory_read = read_memory,
                                                    .set_initial_registers = set_registers};
    struct state *state = context;
    if (!reference_begin(&state->reference, space, sample, trace))
        return UNSPOOL_STOP_NO_REGISTERS;
    struct cached_space *cached = find_space(state, space);
    state->dwfl = cached->dwfl;
    state->method = UNSPOOL_METHOD_SAMPLED;
    // The library learns the architecture from a file.
    struct reference_placement placement;
    if (!cached->is_attached && reference_place(&state->reference, sample->ip, &placement))
        cached->is_attached =
            dwfl_attach_state(cached->dwfl, placement.image->elf, THREAD_ID, &callbacks, state);
    if (cached->is_attached)
        dwfl_getthread_frames(cached->dwfl, THREAD_ID, take_frame, state);
    return reference_end(&state->reference);
}

static void *create(struct modules *modules)
{
    struct state *state = g_new0(struct state, 1);
    reference_init(&state->reference, modules);
    return state;
}

static void destroy(void *context)
{
    struct state *state = context;
    for (size_t i = 0; i < REFERENCE_SPACES; i++)
        dwfl_end(state->spaces[i].dwfl);
    reference_clear(&state->reference);
    g_free(state);
}

const struct engine engine_libdw = {
    .name = "libdw", .create = create, .destroy = destroy, .walk = walk};
