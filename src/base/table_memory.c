// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/table_memory.h"

#include "base/prefetch.h"

#include <glib.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20
};

void *table_memory_new(size_t count, size_t item_size)
{
    void *table;
    size_t size;
    if (!g_size_checked_mul(&size, count, item_size) ||
        posix_memalign(&table, size < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE, size) != 0)
        g_error("out of memory");
    if (size >= HUGE_PAGE)
        madvise(table, size, MADV_HUGEPAGE);
    return memset(table, 0, size);
}
