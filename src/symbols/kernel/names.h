// SPDX-License-Identifier: GPL-3.0-or-later
// Names kernel addresses: from the recording itself, or from files that are provably its kernel's.
#pragma once

#include "process/kernel_view.h"
#include "symbols/object.h"

// What the recording had at an address when a sample hit it.
struct kernel_occupant {
    const struct kernel_module *module; // or NULL
    const struct kernel_symbol *symbol; // or NULL
};

struct kernel_query {
    uint64_t address;
    struct kernel_occupant occupant;
    struct resolution *result;
};

typedef VEC(struct kernel_query) kernel_queries;

// `view` is the latest. Returns a warning, or NULL.
const char *kernel_resolve(const struct recording *recording, const struct kernel_view *view,
                           struct binaries *binaries, kernel_queries *wanted,
                           const struct symbols_options *options, struct arena *arena);
// The given `vmlinux`, or else one with the kernel's build id; or NULL. The kernel ran `*slide`
// bytes above the file's addresses.
struct image *kernel_open_image(const struct kernel_view *view, struct binaries *binaries,
                                const char *vmlinux, uint64_t *slide);
