// SPDX-License-Identifier: GPL-3.0-or-later
// Finds a list of kernel symbols that is provably from the recorded kernel, at the recorded place.
#pragma once

#include "process/kernel_identity.h"
#include "symbols/kernel/kallsyms.h"

// Tries a cache and the running kernel. `*fd` is then that file. NULL if there is no such list.
struct kallsyms *kallsyms_search(const struct recording *recording, const struct kernel_view *view,
                                 const char *symfs, const address_list *wanted, int *fd);
// Whether the list in this file was stored before the recording began.
bool kallsyms_is_outdated(const struct recording *recording, int fd);
// A module's symbol counts only if it is of `module`, which lay at the address then, or is NULL.
bool kallsyms_find_recorded(const struct kallsyms *kallsyms, const struct kernel_module *module,
                            uint64_t address, struct kernel_symbol *symbol);
