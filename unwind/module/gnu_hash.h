// SPDX-License-Identifier: LGPL-3.0-or-later
// Searches .gnu.hash, the table by which the dynamic loader finds the symbols that a file exports.
#pragma once

#include "unwind/cursor.h"

#include <libelf.h>

struct gnu_hash_search {
    struct cursor chain; // the hashes of the symbols from `index` on
    uint32_t index, hash;
};

static inline struct gnu_hash_search gnu_hash_search(struct cursor table, size_t word_size,
                                                     const char *name)
{
    struct gnu_hash_search search = {.hash = elf_gnu_hash(name)};
    uint32_t bucket_count = cursor_u32(&table), first_index = cursor_u32(&table);
    uint32_t filter_words = cursor_u32(&table);
    cursor_u32(&table);
    cursor_take_array(&table, filter_words, word_size);
    struct cursor buckets = cursor_split(&table, (uint64_t)bucket_count * sizeof(uint32_t));
    cursor_take_array(&buckets, bucket_count ? search.hash % bucket_count : 0, sizeof(uint32_t));
    search.index = cursor_u32(&buckets);
    cursor_take_array(&table, search.index - first_index, sizeof(uint32_t));
    if (search.index && search.index >= first_index)
        search.chain = table;
    return search;
}

// Gives the index of the next symbol whose name has the hash.
static inline bool gnu_hash_next(struct gnu_hash_search *search, uint32_t *index)
{
    while (cursor_left(&search->chain)) {
        uint32_t entry = cursor_u32(&search->chain);
        *index = search->index++;
        if (entry & 1) // the last of its bucket
            cursor_fail(&search->chain);
        if ((entry | 1) == (search->hash | 1))
            return true;
    }
    return false;
}
