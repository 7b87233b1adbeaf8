// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/table_memory.h"

#include "unwind/random_access.h"

#include <glib.h>

void *table_memory_new(size_t count, size_t item_size)
{
    void *table = random_access_alloc(count, item_size);
    if (!table)
        g_error("out of memory");
    return table;
}
