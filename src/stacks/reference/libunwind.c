// SPDX-License-Identifier: GPL-3.0-or-later
// The reference engine on libunwind's remote interface, with its rule cache on.
#include "stacks/reference/reference.h"

#include <libunwind.h>

// On x86-64 the library says "signal frame" of the interrupted function, on aarch64 of the
// trampoline.
#if defined(__x86_64__)
#define NATIVE_ARCH UNSPOOL_ARCH_X86_64
#define IP_NUMBER UNW_X86_64_RIP
#define MARKS_TRAMPOLINE false
#elif defined(__aarch64__)
#define NATIVE_ARCH UNSPOOL_ARCH_AARCH64
#define IP_NUMBER UNW_AARCH64_PC
#define MARKS_TRAMPOLINE true
#else
#error "libunwind's register numbers are DWARF's only on x86-64 and aarch64"
#endif

// Exported for remote unwinders, but declared in no installed header.
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                        unw_proc_info_t *info, int need_unwind_info, void *context);

enum {
    CACHED_RULES = 8192 // the default of 128 is outrun by any large program
};

struct cached_space {
    const struct space *space;
    unw_addr_space_t handle;
    VEC(struct reference_placement) placements; // the files whose tables the library has been shown
};

struct state {
    struct reference reference;
    struct cached_space spaces[REFERENCE_SPACES];
    struct cached_space *current;
    bool lacked_table; // in the present step, so that the library fell back on guessing
};

// The file's bytes from a run-time address on.
static struct cursor placed_bytes(const struct reference_placement *placement, uint64_t address)
{
    VEC_FOREACH(load, &placement->image->loads) {
        uint64_t offset = address - placement->bias - load->p_vaddr;
        if (offset < load->p_filesz) {
            struct cursor bytes = placement->image->bytes;
            cursor_take(&bytes, load->p_offset + offset);
            return bytes;
        }
    }
    return cursor_over(NULL, 0);
}

static void remember_placement(struct cached_space *space, struct reference_placement placement)
{
    VEC_FOREACH(known, &space->placements)
        if (known->image == placement.image && known->bias == placement.bias)
            return;
    vec_push(&space->placements, placement);
}

static bool describe_table(const struct reference_placement *placement, unw_dyn_info_t *table)
{
    // Version 1; a 4-byte pointer to .eh_frame; a 4-byte count; pairs of 4-byte offsets.
    const uint32_t searchable_header = 0x3b031b01, header_size = 12, pair_size = 8;
    uint64_t address = placement->bias + placement->image->eh_frame_hdr;
    struct cursor header = placed_bytes(placement, address);
    if (!placement->image->eh_frame_hdr || cursor_u32(&header) != searchable_header)
        return false;
    cursor_u32(&header);
    *table = (unw_dyn_info_t){
        .end_ip = UINT64_MAX,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti.segbase = address,
        .u.rti.table_data = address + header_size,
        .u.rti.table_len = (uint64_t)cursor_u32(&header) * pair_size / sizeof(unw_word_t),
    };
    return true;
}

static int find_proc_info(unw_addr_space_t handle, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *context)
{
    struct state *state = context;
    struct reference_placement placement;
    unw_dyn_info_t table;
    int result = -UNW_ENOINFO;
    if (reference_place(&state->reference, ip, &placement)) {
        remember_placement(state->current, placement);
        if (describe_table(&placement, &table))
            result = search_unwind_table(handle, ip, &table, info, need_unwind_info, context);
    }
    state->lacked_table |= result < 0;
    return result;
}

static int access_mem(unw_addr_space_t handle G_GNUC_UNUSED, unw_word_t address, unw_word_t *word,
                      int write, void *context)
{
    struct state *state = context;
    if (write)
        return -UNW_EINVAL;
    if (reference_read_stack(&state->reference, address, word))
        return 0;
    VEC_FOREACH(placement, &state->current->placements) {
        struct cursor bytes = placed_bytes(placement, address);
        *word = cursor_u64(&bytes);
        if (!bytes.failed)
            return 0;
    }
    if (!state->lacked_table)
        state->reference.missed_address = address;
    return -UNW_EINVAL;
}

static int access_reg(unw_addr_space_t handle G_GNUC_UNUSED, unw_regnum_t number, unw_word_t *word,
                      int write, void *context)
{
    const struct unspool_sample *sample = ((struct state *)context)->reference.sample;
    if (write || (unsigned)number > UNSPOOL_REGISTER_COUNT)
        return -UNW_EBADREG;
    bool is_ip = number == IP_NUMBER;
    if (!is_ip && !((uint64_t)sample->known_registers >> number & 1))
        return -UNW_EBADREG;
    *word = is_ip ? sample->ip : sample->registers[number];
    return 0;
}

static int access_fpreg(unw_addr_space_t handle G_GNUC_UNUSED, unw_regnum_t number G_GNUC_UNUSED,
                        unw_fpreg_t *value G_GNUC_UNUSED, int write G_GNUC_UNUSED,
                        void *context G_GNUC_UNUSED)
{
    return -UNW_EBADREG;
}

static void put_unwind_info(unw_addr_space_t handle G_GNUC_UNUSED,
                            unw_proc_info_t *info G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
}

static int get_dyn_info_list_addr(unw_addr_space_t handle G_GNUC_UNUSED,
                                  unw_word_t *address G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
    return -UNW_ENOINFO;
}

static void cached_space_clear(struct cached_space *cached)
{
    if (cached->handle) {
        unw_flush_cache(cached->handle, 0, 0);
        unw_destroy_addr_space(cached->handle);
    }
    vec_free(&cached->placements);
}

static struct cached_space *find_space(struct state *state, const struct space *space)
{
    struct cached_space *cached = &state->spaces[reference_space_slot(space)];
    if (cached->handle && cached->space == space)
        return cached;
    cached->space = space;
    cached->placements.count = 0;
    if (cached->handle) {
        unw_flush_cache(cached->handle, 0, 0);
        return cached;
    }
    unw_accessors_t accessors = {
        .find_proc_info = find_proc_info,
        .put_unwind_info = put_unwind_info,
        .get_dyn_info_list_addr = get_dyn_info_list_addr,
        .access_mem = access_mem,
        .access_reg = access_reg,
        .access_fpreg = access_fpreg,
    };
    cached->handle = unw_create_addr_space(&accessors, 0);
    if (!cached->handle)
        g_error("out of memory");
    unw_set_caching_policy(cached->handle, UNW_CACHE_GLOBAL);
    unw_set_cache_size(cached->handle, CACHED_RULES, 0);
    return cached;
}

static bool step(struct state *state, unw_cursor_t *cursor)
{
    bool was_interrupted = MARKS_TRAMPOLINE && unw_is_signal_frame(cursor) > 0;
    state->lacked_table = false;
    unw_word_t ip;
    if (unw_step(cursor) <= 0 || unw_get_reg(cursor, UNW_REG_IP, &ip) < 0)
        return false;
    if (!MARKS_TRAMPOLINE)
        was_interrupted = !state->lacked_table && unw_is_signal_frame(cursor) > 0;
    return reference_add_frame(&state->reference, ip - !was_interrupted,
                               state->lacked_table ? UNSPOOL_METHOD_FRAME_POINTER
                                                   : UNSPOOL_METHOD_CFI);
}

static enum unspool_stop walk(void *context, const struct space *space,
                              const struct unspool_sample *sample, struct unspool_trace *trace)
{
    struct state *state = context;
    if (!reference_begin(&state->reference, space, sample, trace))
        return UNSPOOL_STOP_NO_REGISTERS;
    if (sample->arch != NATIVE_ARCH)
        return UNSPOOL_STOP_UNKNOWN_ARCH;
    state->current = find_space(state, space);
    unw_cursor_t cursor;
    if (unw_init_remote(&cursor, state->current->handle, state) < 0)
        return UNSPOOL_STOP_NO_REGISTERS;
    while (step(state, &cursor))
        continue;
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
        cached_space_clear(&state->spaces[i]);
    reference_clear(&state->reference);
    g_free(state);
}

const struct engine engine_libunwind = {
    .name = "libunwind", .create = create, .destroy = destroy, .walk = walk};
