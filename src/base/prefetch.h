// SPDX-License-Identifier: GPL-3.0-or-later
// These are always inlined, since gcc drops the calls to a function that does nothing but prefetch.
#pragma once

#include <stddef.h>

enum {
    CACHE_LINE = 64
};

static inline __attribute__((always_inline)) void prefetch(const void *bytes, size_t size)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        __builtin_prefetch((const char *)bytes + offset);
}

// Also takes the lines from any other core that has them, which a store would have to wait for.
static inline __attribute__((always_inline)) void prefetch_to_write(const void *bytes, size_t size)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE) {
#ifdef __x86_64__ // where the builtin only reads, unless the build is for a particular CPU
        __asm__("prefetchw %0" : : "m"(((const char *)bytes)[offset]));
#else
        __builtin_prefetch((const char *)bytes + offset, 1);
#endif
    }
}
