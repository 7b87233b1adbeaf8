// SPDX-License-Identifier: GPL-3.0-or-later
// Where the running kernel and its modules are loaded.
#pragma once

#include "perfdata/kernel_notes.h"

struct kernel_layout {
    struct kernel_image *kernel;
    const char *marker; // the symbol at the kernel's start
    GPtrArray *modules; // struct kernel_image, by address
};

// Without the modules' sections and build ids. NULL if the kernel hides its addresses.
struct kernel_layout *kernel_layout_outline(void);
// With all that it takes to unwind the kernel's stacks.
MUST_CHECK struct error *kernel_layout_read(struct kernel_layout **result);
void kernel_layout_free(struct kernel_layout *layout);
DEFINE_OWNED(kernel_layout)

// Returns whether a module has come or gone.
bool kernel_layout_refresh(struct kernel_layout *layout);
void kernel_layout_append_notes(const struct kernel_layout *layout, uint64_t time,
                                GByteArray *stream);
