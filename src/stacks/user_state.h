// SPDX-License-Identifier: GPL-3.0-or-later
// A sample's user registers and stack, as libunspool wants them.
#pragma once

#include "events/event_spec.h"
#include "perfdata/sample.h"
#include "unwind/unspool.h"

enum cpu_family {
    CPU_X86,
    CPU_ARM64,
    CPU_UNSUPPORTED,
};

enum cpu_family cpu_family_of(const struct recording *recording);

// Whether the sample's address is that of a precise event, and so from before the interrupt. IBS
// gives such an address unasked. Only x86 has these events; elsewhere `precise_ip` is ignored.
static inline bool sample_is_precise(enum cpu_family family, const struct record *record)
{
    const struct perf_event_attr *attr = &record->event->attr;
    return (attr->precise_ip || record->misc & PERF_RECORD_MISC_EXACT_IP) && family == CPU_X86 &&
           event_needs_pmu(attr);
}

// Where a sample's registers go. Start with `family` set and the rest zero.
struct register_layout {
    enum cpu_family family;
    // The rest is worked out for this mask and architecture, and kept while they stay.
    uint64_t mask;
    enum unspool_arch arch;
    uint32_t known;
    int8_t ip_position; // or -1
    uint8_t count;
    struct register_move {
        uint8_t position, number; // in the sample, and for DWARF
    } sp, moves[UNSPOOL_REGISTER_COUNT];
};

#define NO_OBSTACLE UNSPOOL_STOP_ROOT

// Returns NO_OBSTACLE if `state` can be unwound, or else why not. It has no `event_ip`.
enum unspool_stop user_state_read(struct register_layout *layout, const struct record *record,
                                  const struct sample *sample, struct unspool_sample *state);
// The same with no register but the stack pointer, which is enough to prefetch.
enum unspool_stop user_state_glance(struct register_layout *layout, const struct record *record,
                                    const struct sample *sample, struct unspool_sample *state);
// perf adds it to its chains of frame pointers on aarch64. 0 if the sample has none.
uint64_t user_state_link_register(enum cpu_family family, const struct record *record,
                                  const struct sample *sample);
// The same for the code that the sample interrupted, which may be the kernel's.
uint64_t interrupted_link_register(enum cpu_family family, const struct record *record,
                                   const struct sample *sample);
