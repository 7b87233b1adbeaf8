// SPDX-License-Identifier: GPL-3.0-or-later
// Finds the file of a loaded kernel or module, and reads its ORC tables.
#pragma once

#include "perfdata/kernel_notes.h"
#include "unwind/unspool.h"

struct kernel_search {
    const char *symfs;   // or NULL
    const char *vmlinux; // or NULL; if it is set, no other file is tried for the kernel
};

// On failure, `*absence` is the reason to give for walks that end in this image.
MUST_CHECK struct error *kernel_tables_open(const struct kernel_image *image,
                                            const struct kernel_search *search,
                                            struct unspool_orc **result,
                                            enum unspool_stop *absence);
