// SPDX-License-Identifier: GPL-3.0-or-later
// Puts the names of sampled kernel functions into the recording, since a reader may be on another
// kernel or boot.
#pragma once

#include "perfdata/record.h"

struct kernel_symbols;

// Borrows its arguments. Call it once the recording has its events. `symfs` may be NULL.
struct kernel_symbols *kernel_symbols_new(const struct recording *recording, bool is_live,
                                          const char *symfs);
void kernel_symbols_free(struct kernel_symbols *symbols);

// Takes every record that is not a sample, in order.
void kernel_symbols_observe(struct kernel_symbols *symbols, const struct record *record);
// Appends to `notes` what must be written before a sample at this address. That is seldom anything.
void kernel_symbols_note(struct kernel_symbols *symbols, uint64_t address, uint64_t time,
                         GByteArray *notes);
