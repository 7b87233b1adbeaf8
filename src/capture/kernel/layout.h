// SPDX-License-Identifier: GPL-3.0-or-later
// Where the running kernel and its modules are loaded.
#pragma once

#include "perfdata/kernel_notes.h"

struct kernel_layout {
    struct kernel_image *kernel;
    const char *marker; // the symbol at the kernel's start
    GPtrArray *modules; // struct kernel_image, by address
    bool is_settled;    // no module was loading or unloading when they were last listed
    bool has_sections;  // of the modules, which it takes to unwind the kernel's stacks
};

// Without the modules' sections. NULL if the kernel hides its addresses.
struct kernel_layout *kernel_layout_outline(void);
// With them.
MUST_CHECK struct error *kernel_layout_read(struct kernel_layout **result);
void kernel_layout_free(struct kernel_layout *layout);
DEFINE_OWNED(kernel_layout)

// The modules that are loaded now, without sections.
GPtrArray *kernel_layout_list_modules(struct kernel_layout *layout);
// Takes over such a list.
void kernel_layout_set_modules(struct kernel_layout *layout, GPtrArray *modules);
// Appends nothing for a layout without sections.
void kernel_layout_append_notes(const struct kernel_layout *layout, uint64_t time,
                                GByteArray *stream);
