// SPDX-License-Identifier: GPL-3.0-or-later
// What differs from one maker's processors to another's, as far as sysfs tells.
#pragma once

#include "events/event_spec.h"

// The best event that the processor has for loads that miss a cache.
#define MEM_EVENT_NAME "mem"

// `core` is the PMU of one kind of core, or NULL if there is only one kind. `own_terms` are the
// user's, which the caller applies afterwards.
MUST_CHECK struct error *processor_encode_mem(const char *core, const char *own_terms,
                                              struct event_spec *spec);
// What an event counts here, if that depends on the processor and is known; otherwise NULL.
const char *processor_describe(const char *event);
// The config of the event without which Intel's load latency event gives no cache levels, or 0.
uint64_t processor_load_helper(const struct event_spec *spec);
// Arm's counters accept any precise level, and are no more precise for it.
bool processor_ignores_precision(void);
