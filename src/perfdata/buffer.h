// SPDX-License-Identifier: GPL-3.0-or-later
// Bytes that arrive piecemeal, kept so that each record is contiguous. Zero is empty.
#pragma once

#include "perfdata/record.h"

struct heap_block;

struct buffer {
    struct cursor unread;
    struct block *block;
    struct heap_block *spare; // released blocks, which are warm in the cache and page tables
};

// Returns room after the unread bytes, which may move. There is room for at least one record.
uint8_t *buffer_room(struct buffer *buffer, size_t *size);
// Says how much of that room was filled.
void buffer_grow(struct buffer *buffer, size_t size);
// No block of the buffer may still be held.
void buffer_clear(struct buffer *buffer);
