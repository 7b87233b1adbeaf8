// SPDX-License-Identifier: LGPL-3.0-or-later
// Sorts tables of symbols, for which qsort() takes longer than all else that a short read does.
#pragma once

#include <stddef.h>

// Each item starts with a uint64_t address. `compare` must order by that first, and settles ties.
void sort_by_address(void *items, size_t count, size_t size,
                     int (*compare)(const void *, const void *));
