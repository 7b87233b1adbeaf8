// SPDX-License-Identifier: LGPL-3.0-or-later
// Keeps results that took long to work out, each under two words. A zeroed one is empty.
#pragma once

#include "unwind/pair_map.h"

#include <stddef.h>

struct memo {
    struct pair_map places; // an index into `words`, plus one
    uint64_t *words;
    size_t used, capacity;
};

// A result is valid until the next one is kept. These return NULL if there is none, or no memory.
const void *memo_find(const struct memo *memo, uint64_t first, uint64_t second);
// For a key that is not there. When it has grown too large, it first forgets all else.
const void *memo_keep(struct memo *memo, uint64_t first, uint64_t second, const void *result,
                      size_t size);
void memo_clear(struct memo *memo);
