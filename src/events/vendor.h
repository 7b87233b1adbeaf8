// SPDX-License-Identifier: GPL-3.0-or-later
// The names that CPU makers give their events, through libpfm4.
#pragma once

// libpfm has its own copy of linux/perf_event.h, which cannot be included beside the kernel's.
#include <stdbool.h>
#include <stdint.h>

struct vendor_event {
    uint32_t type;
    uint64_t config, config1, config2;
};

typedef void vendor_visitor(void *context, const char *name, const char *description);

// False if this CPU has no such event. `core` is the PMU of one kind of core, or NULL for any.
bool vendor_encode(const char *name, const char *core, struct vendor_event *event);
void vendor_list(vendor_visitor *visit, void *context);
