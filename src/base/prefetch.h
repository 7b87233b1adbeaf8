// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <stddef.h>

// Always inlined, since gcc drops the calls to a function that does nothing but prefetch.
static inline __attribute__((always_inline)) void prefetch(const void *bytes, size_t size)
{
    const size_t cache_line = 64;
    for (size_t offset = 0; offset < size; offset += cache_line)
        __builtin_prefetch((const char *)bytes + offset);
}
