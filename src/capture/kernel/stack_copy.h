// SPDX-License-Identifier: GPL-3.0-or-later
// `record --kernel-stack copy`. A BPF program writes the kernel's registers and stack into the
// ring just before each sample, and the copier turns them into notes.
#pragma once

#include "base/error.h"
#include "base/guard.h"
#include "capture/kernel/layout.h"

#include <linux/perf_event.h>
#include <stdint.h>

struct kernel_copier;

// Fails, and says which is missing, without privilege, BPF or ORC tables. `vmlinux` may be NULL.
// `*layout` is the caller's, even after a failure.
MUST_CHECK struct error *kernel_copier_new(const char *vmlinux, struct kernel_layout **layout,
                                           struct kernel_copier **result);
void kernel_copier_free(struct kernel_copier *copier);
DEFINE_OWNED(kernel_copier)

// `attr` is that of the event whose descriptor is given. A ring must already be mapped.
MUST_CHECK struct error *kernel_copier_add_ring(struct kernel_copier *copier, int cpu, int ring_fd,
                                                const struct perf_event_attr *attr);
// Leaves alone the events for which only the kernel can make the chain.
MUST_CHECK struct error *kernel_copier_add_event(struct kernel_copier *copier, int fd,
                                                 const struct perf_event_attr *attr);

// Takes each PERF_RECORD_SAMPLE of a ring; they must start with IDENTIFIER, IP, TID and TIME.
// Returns true for a copy, which the caller drops. For a real sample, appends to `notes` the
// records that must precede it.
bool kernel_copier_filter(struct kernel_copier *copier, int cpu, const uint8_t *bytes, size_t size,
                          GByteArray *notes);
