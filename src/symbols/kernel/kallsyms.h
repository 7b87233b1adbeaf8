// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel's list of its symbols, in the format of /proc/kallsyms.
#pragma once

#include "perfdata/kernel_notes.h"
#include "symbols/symbol_table.h"

typedef VEC(uint64_t) address_list;

struct kallsyms;

// Keeps only what naming the `wanted` addresses takes, which are sorted; or all, for NULL.
// Returns NULL if `fd` is -1, or if the addresses are hidden.
struct kallsyms *kallsyms_read(int fd, const address_list *wanted);
void kallsyms_free(struct kallsyms *kallsyms);
DEFINE_OWNED(kallsyms)
// Modules and BPF programs may have been replaced since the list was made, so none is found in it.
void kallsyms_set_outdated(struct kallsyms *kallsyms);

// Gives one symbol for each address, in order. Start with `*position` at 0.
bool kallsyms_next(const struct kallsyms *kallsyms, size_t *position, struct kernel_symbol *symbol);

// These take NULL for an empty list. Strings live as long as the list. The end of a BPF function is
// only a bound.
bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, struct kernel_symbol *symbol);
// Whether the list has the marker "_text" or "_stext" at this address.
bool kallsyms_has_marker(const struct kallsyms *kallsyms, const char *marker, uint64_t address);
