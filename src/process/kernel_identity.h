// SPDX-License-Identifier: GPL-3.0-or-later
// Which kernel made a recording, and how it was built.
#pragma once

#include "perfdata/recording.h"
#include "process/kernel_view.h"

// Where a bundle holds the symbols of a kernel whose build id was not recorded.
#define BUNDLED_KALLSYMS_PATH "/kallsyms"

// /proc/kallsyms is slow to read, so this stops at the first symbol that has one of the names, and
// returns that name; or NULL.
const char *running_kernel_find_first(const char *const names[], uint64_t *address);

// Whether it was written since the last boot, on the release that is running now.
bool recording_fits_this_boot(const struct recording *recording);
// Whether the same build is running now. It may have been loaded at another address.
bool kernel_may_be_running(const struct kernel_view *view, bool fits_this_boot);
// Whether it is also at the same address.
bool kernel_is_running(const struct kernel_view *view, bool fits_this_boot);
// A copy of kallsyms for this build, from a cache or from under `symfs`; or -1.
int kernel_open_stored_symbols(const struct kernel_view *view, const char *symfs);

// These are for x86, where a kernel walks its own stack either by frame pointers or by ORC. They
// go by the symbols, so the second is false for a kernel whose frames have no names.
bool running_kernel_follows_frame_pointers(void);
bool kernel_follows_frame_pointers(const struct kernel_view *view, bool fits_this_boot,
                                   const char *symfs, const char *vmlinux);
