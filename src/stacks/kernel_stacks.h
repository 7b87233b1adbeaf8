// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel half of a chain, from the copy of the kernel's stack that came with a sample.
#pragma once

#include "process/kernel_view.h"
#include "stacks/chain.h"

// The ORC tables of the kernel and its modules.
struct kernel_stacks;

// Either may be NULL. Both are borrowed.
struct kernel_stacks *kernel_stacks_new(const char *symfs, const char *vmlinux);
void kernel_stacks_free(struct kernel_stacks *stacks);
DEFINE_OWNED(kernel_stacks)

// Call it after each NOTE_KERNEL_LAYOUT. Fails if `vmlinux` is not the kernel that ran.
MUST_CHECK struct error *kernel_stacks_check(struct kernel_stacks *stacks,
                                             const struct kernel_view *view);

// The rest is safe from any thread.

// Unwinds the payload of a NOTE_KERNEL_STACK. False if that is no copy for a sample at `ip`.
bool kernel_walk(struct kernel_stacks *stacks, const struct kernel_view *view,
                 struct unspool_walker *walker, struct cursor copy, uint64_t ip,
                 struct unspool_trace *trace, enum unspool_stop *stop);

// Whether the kernel's own chain, as `entries` has it, contradicts `trace`. The function graph
// tracer and return probes replace return addresses on the stack, and only the kernel has the true
// ones.
bool kernel_knows_better(struct cursor entries, const struct unspool_trace *trace);

// Appends the NOTE_KERNEL_STACK `copy` to `stream`, with the ORC entries that gave `chain`.
void kernel_stack_keep(struct kernel_stacks *stacks, const struct kernel_view *view,
                       const struct record *copy, const struct chain *chain, GByteArray *stream);
