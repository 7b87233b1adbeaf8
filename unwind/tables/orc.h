// SPDX-License-Identifier: LGPL-3.0-or-later
// ORC, the unwind format of Linux. The caller looks an entry up with unspool_orc_find(), or has
// kept it from an earlier lookup, and hands it to the walk in a mapping.
#pragma once

#include "unwind/tables/source.h"

table_source orc_find_rule;

// The architecture that can read the entry, or NULL.
const struct arch *orc_entry_arch(uint64_t entry);
