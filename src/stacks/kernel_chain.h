// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel half of a chain, where the kernel made it by following frame pointers. It lacks the
// caller of each function that was interrupted without a frame.
#pragma once

#include "process/machine.h"
#include "stacks/chain.h"
#include "stacks/user_state.h"

// What the threads share. It does not point to the recording, which changes while they work.
struct kernel_origin {
    const char *symfs, *vmlinux; // or NULL
    enum cpu_family family;
    bool is_live, is_ours, fits_this_boot;
    gsize traits; // worked out for the first sample that needs them
};

struct kernel_origin kernel_origin_of(const struct source *source, const char *symfs,
                                      const char *vmlinux);

// Serves one thread.
struct kernel_chain_checker;

// Borrows the origin.
struct kernel_chain_checker *kernel_chain_checker_new(struct kernel_origin *origin);
void kernel_chain_checker_free(struct kernel_chain_checker *checker);

// Takes a chain of any kernel. Puts back the callers that the code shows, and gaps for the others.
// The result is ROOT if none can be missing, and otherwise FRAME_POINTERS.
enum unspool_stop kernel_chain_check(struct kernel_chain_checker *checker,
                                     const struct kernel_view *view, const struct record *record,
                                     const struct sample *sample, struct unspool_trace *trace);

// A raw recording holds the result in a NOTE_KERNEL_CHAIN, since its reader has no kernel code.
// This appends nothing if the kernel does not follow frame pointers.
void kernel_chain_keep(struct kernel_origin *origin, const struct kernel_view *view,
                       const struct chain *chain, uint64_t time, GByteArray *stream);
// False if the payload is no chain that starts at `ip`.
bool kernel_chain_load(struct cursor payload, uint64_t ip, struct unspool_trace *trace,
                       enum unspool_stop *stop);
