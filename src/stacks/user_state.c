// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/user_state.h"

#include "unwind/arch/arch.h"

#include <fnmatch.h>

enum {
    IP = -1,
    UNUSED = -2,
    ARM64_PC = 32,
    X86_REGISTER_COUNT = 24,
};

// From perf's register numbers to DWARF's.
static const int8_t x86_64_registers[X86_REGISTER_COUNT] = {
    0, 3, 2, 1, 4, 5, 6, 7, IP, [9 ... 15] = UNUSED, 8, 9, 10, 11, 12, 13, 14, 15,
};
static const int8_t x86_registers[X86_REGISTER_COUNT] = {
    0, 3, 1, 2, 6, 7, 5, 4, IP, [9 ... 23] = UNUSED,
};

static int dwarf_number(enum unspool_arch arch, int perf_number)
{
    switch (arch) {
    case UNSPOOL_ARCH_X86_64:
        return perf_number < X86_REGISTER_COUNT ? x86_64_registers[perf_number] : UNUSED;
    case UNSPOOL_ARCH_X86:
        return perf_number < X86_REGISTER_COUNT ? x86_registers[perf_number] : UNUSED;
    case UNSPOOL_ARCH_AARCH64:
        return perf_number < ARM64_PC ? perf_number : perf_number == ARM64_PC ? IP : UNUSED;
    }
    return UNUSED;
}

static bool find_arch(enum cpu_family family, bool is_32_bit, enum unspool_arch *arch)
{
    switch (family) {
    case CPU_X86:
        *arch = is_32_bit ? UNSPOOL_ARCH_X86 : UNSPOOL_ARCH_X86_64;
        return true;
    case CPU_ARM64:
        *arch = UNSPOOL_ARCH_AARCH64;
        return !is_32_bit;
    case CPU_UNSUPPORTED:
        break;
    }
    return false;
}

enum cpu_family cpu_family_of(const struct recording *recording)
{
    const char *arch = recording->arch;
    if (!arch) {
        // In a pipe the name may come last. Only aarch64 has so many registers.
        VEC_FOREACH(event, &recording->events) {
            if ((*event)->attr.sample_regs_user &
                (UINT64_C(1) << ARM64_PC | ARM64_LINK_REGISTER_MASK))
                return CPU_ARM64;
        }
        return CPU_X86;
    }
    if (g_str_equal(arch, "x86_64") || fnmatch("i?86", arch, 0) == 0)
        return CPU_X86;
    return g_str_equal(arch, "aarch64") ? CPU_ARM64 : CPU_UNSUPPORTED;
}

static void lay_out(struct register_layout *layout, uint64_t mask, enum unspool_arch arch)
{
    *layout = (struct register_layout){layout->family, mask, arch, .ip_position = -1};
    for (int position = 0; mask; mask &= mask - 1, position++) {
        int number = dwarf_number(arch, __builtin_ctzll(mask));
        if (number == IP)
            layout->ip_position = position;
        if (number == arch_by_id(arch)->sp)
            layout->sp = (struct register_move){position, number};
        if (number >= 0) {
            layout->moves[layout->count].position = position;
            layout->moves[layout->count++].number = number;
            layout->known |= 1U << number;
        }
    }
}

static inline uint64_t register_at(struct cursor values, size_t position)
{
    cursor_take(&values, 8 * position);
    return cursor_u64(&values);
}

enum unspool_stop user_state_glance(struct register_layout *layout, const struct record *record,
                                    const struct sample *sample, struct unspool_sample *state)
{
    const struct perf_event_attr *attr = &record->event->attr;
    bool is_32_bit = sample->register_abi == PERF_SAMPLE_REGS_ABI_32;
    enum unspool_arch arch;
    if (!find_arch(layout->family, is_32_bit, &arch))
        return UNSPOOL_STOP_UNKNOWN_ARCH;
    if (layout->mask != attr->sample_regs_user || layout->arch != arch)
        lay_out(layout, attr->sample_regs_user, arch);
    if (!layout->mask || layout->ip_position < 0)
        return UNSPOOL_STOP_NO_REGISTERS;

    uint64_t word_mask = is_32_bit ? UINT32_MAX : UINT64_MAX;
    *state = (struct unspool_sample){
        .size = sizeof *state,
        .arch = arch,
        .ip = register_at(sample->registers, layout->ip_position) & word_mask,
        .known_registers = layout->known,
        .stack = sample->stack.at,
        .stack_size = cursor_left(&sample->stack),
        .stack_hit_limit = sample_has_full_copy(sample),
    };
    uint64_t sp = register_at(sample->registers, layout->sp.position);
    state->registers[layout->sp.number] = sp & word_mask;
    // The kernel judges the mode by the event's address, whatever the interrupt has found.
    if (address_is_kernels(sp) && sample_is_precise(layout->family, record))
        return UNSPOOL_STOP_KERNEL_ENTERED;
    return NO_OBSTACLE;
}

enum unspool_stop user_state_read(struct register_layout *layout, const struct record *record,
                                  const struct sample *sample, struct unspool_sample *state)
{
    enum unspool_stop obstacle = user_state_glance(layout, record, sample, state);
    if (obstacle != NO_OBSTACLE)
        return obstacle;
    uint64_t word_mask = sample->register_abi == PERF_SAMPLE_REGS_ABI_32 ? UINT32_MAX : UINT64_MAX;
    const struct cursor values = sample->registers;
    for (size_t i = 0, count = layout->count; i < count; i++)
        state->registers[layout->moves[i].number] =
            register_at(values, layout->moves[i].position) & word_mask;
    return NO_OBSTACLE;
}

static uint64_t link_register_among(enum cpu_family family, uint64_t abi, uint64_t mask,
                                    struct cursor registers)
{
    if (family != CPU_ARM64 || abi != PERF_SAMPLE_REGS_ABI_64 || !(mask & ARM64_LINK_REGISTER_MASK))
        return 0;
    return register_at(registers, __builtin_popcountll(mask & (ARM64_LINK_REGISTER_MASK - 1)));
}

uint64_t user_state_link_register(enum cpu_family family, const struct record *record,
                                  const struct sample *sample)
{
    return link_register_among(family, sample->register_abi, record->event->attr.sample_regs_user,
                               sample->registers);
}

uint64_t interrupted_link_register(enum cpu_family family, const struct record *record,
                                   const struct sample *sample)
{
    struct cursor field = sample_interrupt_registers(record, sample);
    uint64_t abi = cursor_u64(&field);
    return link_register_among(family, abi, record->event->attr.sample_regs_intr, field);
}
