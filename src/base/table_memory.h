// SPDX-License-Identifier: GPL-3.0-or-later
// Memory for tables that are read at random. Like all of GLib's, it is never refused.
#pragma once

#include <stddef.h>

// Zeroed, and aligned to a cache line; for g_free().
void *table_memory_new(size_t count, size_t item_size);
