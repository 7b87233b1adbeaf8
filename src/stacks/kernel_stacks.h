// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel half of a chain, from the copy of the kernel's stack that came with a sample.
#pragma once

#include "perfdata/note.h"
#include "stacks/chain.h"

struct kernel_stacks;

// Either may be NULL. Both are borrowed.
struct kernel_stacks *kernel_stacks_new(const char *symfs, const char *vmlinux);
void kernel_stacks_free(struct kernel_stacks *stacks);
DEFINE_OWNED(kernel_stacks)

// Takes notes in order, and ignores other kinds than NOTE_KERNEL_LAYOUT. Fails if `vmlinux` is not
// the kernel that ran.
MUST_CHECK struct error *kernel_stacks_observe(struct kernel_stacks *stacks,
                                               const struct note *note);

// The kernel and its modules at one moment. Any thread may use a view, for as long as the object
// that gave it lives. NULL is the empty view.
struct kernel_view;

const struct kernel_view *kernel_stacks_view(const struct kernel_stacks *stacks);

// Unwinds the payload of a NOTE_KERNEL_STACK. False if that is no copy for a sample at `ip`.
bool kernel_walk(const struct kernel_view *view, struct unspool_walker *walker, struct cursor copy,
                 uint64_t ip, struct unspool_trace *trace, enum unspool_stop *stop);

// Appends the NOTE_KERNEL_STACK `copy` to `stream`, with the ORC entries that gave `chain`.
void kernel_stack_keep(const struct kernel_view *view, const struct record *copy,
                       const struct chain *chain, GByteArray *stream);
