// SPDX-License-Identifier: LGPL-3.0-or-later
#include "random_access.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    ALIGNMENT = 64,
    HUGE_PAGE = 2 << 20,
};

void *random_access_alloc(size_t count, size_t item_size)
{
    void *table;
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) ||
        posix_memalign(&table, size < HUGE_PAGE ? ALIGNMENT : HUGE_PAGE, size) != 0)
        return NULL;
    if (size >= HUGE_PAGE)
        madvise(table, size, MADV_HUGEPAGE);
    return memset(table, 0, size);
}
