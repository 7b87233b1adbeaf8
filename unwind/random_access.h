// SPDX-License-Identifier: LGPL-3.0-or-later
// Memory for tables that are read at random. On small pages, most of the time that a large one
// takes goes to page faults and TLB misses.
#pragma once

#include <stddef.h>

// Zeroed, and aligned to a cache line; for free(). NULL if memory is short.
void *random_access_alloc(size_t count, size_t item_size);
