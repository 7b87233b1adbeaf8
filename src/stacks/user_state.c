// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/user_state.h"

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
    if (arch == UNSPOOL_ARCH_AARCH64)
        return perf_number < ARM64_PC ? perf_number : perf_number == ARM64_PC ? IP : UNUSED;
    if (perf_number >= X86_REGISTER_COUNT)
        return UNUSED;
    return (arch == UNSPOOL_ARCH_X86 ? x86_registers : x86_64_registers)[perf_number];
}

enum cpu_family cpu_family_of(const struct recording *recording)
{
    const char *arch = recording->arch;
    if (!arch) {
        // In a pipe the name may come last. Only aarch64 has so many registers.
        VEC_FOREACH(event, &recording->events) {
            if ((*event)->attr.sample_regs_user >> ARM64_PC & 1)
                return CPU_ARM64;
        }
        return CPU_X86;
    }
    if (g_str_equal(arch, "x86_64") || fnmatch("i?86", arch, 0) == 0)
        return CPU_X86;
    return g_str_equal(arch, "aarch64") ? CPU_ARM64 : CPU_UNSUPPORTED;
}

enum unspool_stop user_state_read(enum cpu_family family, const struct record *record,
                                  const struct sample *sample, struct unspool_sample *state)
{
    const struct perf_event_attr *attr = &record->event->attr;
    bool is_32_bit = sample->register_abi == PERF_SAMPLE_REGS_ABI_32;
    *state = (struct unspool_sample){
        .size = sizeof *state,
        .arch = family == CPU_ARM64 ? UNSPOOL_ARCH_AARCH64
                : is_32_bit         ? UNSPOOL_ARCH_X86
                                    : UNSPOOL_ARCH_X86_64,
        .stack = sample->stack.at,
        .stack_size = cursor_left(&sample->stack),
        .stack_hit_limit =
            sample->stack_capacity && cursor_left(&sample->stack) == sample->stack_capacity,
    };
    if (family == CPU_UNSUPPORTED || (family == CPU_ARM64 && is_32_bit))
        return UNSPOOL_STOP_UNKNOWN_ARCH;

    bool has_ip = false;
    struct cursor values = sample->registers;
    for (uint64_t mask = attr->sample_regs_user; cursor_left(&values); mask &= mask - 1) {
        uint64_t value = cursor_u64(&values) & (is_32_bit ? UINT32_MAX : UINT64_MAX);
        int number = dwarf_number(state->arch, __builtin_ctzll(mask));
        if (number >= 0) {
            state->registers[number] = value;
            state->known_registers |= 1U << number;
        } else if (number == IP) {
            state->ip = value;
            has_ip = true;
        }
    }
    bool in_user_mode = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    if (attr->precise_ip && in_user_mode)
        state->event_ip = sample->ip;
    return has_ip ? UNSPOOL_STOP_ROOT : UNSPOOL_STOP_NO_REGISTERS;
}
