// SPDX-License-Identifier: LGPL-3.0-or-later
// Parses the entries of a table: CIEs and FDEs.
#pragma once

#include "cfi.h"

// Steps over one entry. TABLE_ABSENT means that it is not an FDE.
enum table_result cfi_read_entry(const struct cfi_table *table, struct cursor *cursor,
                                 struct fde *fde);
// `cursor` lies in `section`.
uint64_t cfi_read_pointer(const struct arch *arch, const struct region *section,
                          struct cursor *cursor, uint8_t encoding);
