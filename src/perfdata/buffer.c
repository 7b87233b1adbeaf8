// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/buffer.h"

enum {
    BLOCK_SIZE = 1 << 20,
    LEAST_ROOM = 1 << 16,
};

struct heap_block {
    struct block block;
    struct buffer *owner;
    struct heap_block *next_spare;
    uint8_t bytes[BLOCK_SIZE];
};

static void recycle(struct block *block)
{
    struct heap_block *heap = (struct heap_block *)block;
    heap->next_spare = heap->owner->spare;
    heap->owner->spare = heap;
}

static size_t room_left(const struct buffer *buffer)
{
    const struct heap_block *heap = (struct heap_block *)buffer->block;
    return heap ? heap->bytes + BLOCK_SIZE - buffer->unread.end : 0;
}

uint8_t *buffer_room(struct buffer *buffer, size_t *size)
{
    if (room_left(buffer) < LEAST_ROOM) {
        struct heap_block *fresh = buffer->spare;
        if (fresh)
            buffer->spare = fresh->next_spare;
        else
            fresh = g_new(struct heap_block, 1);
        fresh->block = (struct block){.references = 1, .destroy = recycle};
        fresh->owner = buffer;
        size_t unread = cursor_left(&buffer->unread);
        g_assert(unread <= BLOCK_SIZE - LEAST_ROOM);
        cursor_copy(&buffer->unread, fresh->bytes, unread);
        if (buffer->block)
            block_release(buffer->block);
        buffer->block = &fresh->block;
        buffer->unread = cursor_over(fresh->bytes, unread);
    }
    *size = room_left(buffer);
    return (uint8_t *)buffer->unread.end;
}

void buffer_grow(struct buffer *buffer, size_t size)
{
    buffer->unread.end += size;
}

void buffer_clear(struct buffer *buffer)
{
    if (buffer->block)
        block_release(buffer->block);
    while (buffer->spare) {
        struct heap_block *spare = buffer->spare;
        buffer->spare = spare->next_spare;
        g_free(spare);
    }
}
