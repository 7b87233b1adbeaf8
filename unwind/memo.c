// SPDX-License-Identifier: LGPL-3.0-or-later
#include "memo.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_WORDS = 1 << 20,
    MAX_RESULTS = 1 << 17,
};

const void *memo_find(const struct memo *memo, uint64_t first, uint64_t second)
{
    uint32_t place = pair_map_find(&memo->places, first, second);
    return place ? &memo->words[place - 1] : NULL;
}

const void *memo_keep(struct memo *memo, uint64_t first, uint64_t second, const void *result,
                      size_t size)
{
    size_t count = (size + sizeof *memo->words - 1) / sizeof *memo->words;
    if (memo->used + count > MAX_WORDS || memo->places.count == MAX_RESULTS)
        memo_clear(memo);
    if (memo->used + count > memo->capacity) {
        size_t capacity = 2 * (memo->used + count);
        uint64_t *words = reallocarray(memo->words, capacity, sizeof *words);
        if (!words)
            return NULL;
        memo->words = words;
        memo->capacity = capacity;
    }
    if (!pair_map_add(&memo->places, first, second, memo->used + 1))
        return NULL;
    memo->used += count;
    return memcpy(&memo->words[memo->used - count], result, size);
}

void memo_clear(struct memo *memo)
{
    pair_map_clear(&memo->places);
    free(memo->words);
    *memo = (struct memo){0};
}
