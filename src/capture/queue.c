// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/queue.h"

enum {
    CHUNK_SIZE = 1 << 20,
    WAITING_CHUNKS_MAX = 256, // beyond this the rings fill, and the kernel counts what is lost
};

struct chunk {
    struct block block;
    struct queue *queue;
    size_t used;
    uint8_t bytes[CHUNK_SIZE];
};

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    GQueue waiting;
    GQueue spare; // used again, since fresh memory costs a page fault for every 4 KiB
    bool is_closed, is_abandoned;

    struct chunk *writing; // the writer's alone
    struct chunk *reading; // the reader's alone, like the cursor
    struct cursor unread;
};

struct queue *queue_new(void)
{
    struct queue *queue = g_new0(struct queue, 1);
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    return queue;
}

void queue_free(struct queue *queue)
{
    if (queue->reading)
        block_release(&queue->reading->block);
    g_free(queue->writing);
    g_queue_clear_full(&queue->waiting, g_free);
    g_queue_clear_full(&queue->spare, g_free);
    g_free(queue);
}

static void recycle_chunk(struct block *block)
{
    struct chunk *chunk = (struct chunk *)block;
    LOCK_FOR_SCOPE(&chunk->queue->lock);
    g_queue_push_head(&chunk->queue->spare, chunk);
}

static void start_chunk(struct queue *queue)
{
    LOCK_FOR_SCOPE(&queue->lock);
    while (queue->waiting.length >= WAITING_CHUNKS_MAX && !queue->is_abandoned)
        pthread_cond_wait(&queue->changed, &queue->lock);
    struct chunk *chunk = g_queue_pop_head(queue->is_abandoned ? &queue->waiting : &queue->spare)
                              ?: g_new(struct chunk, 1);
    chunk->block = (struct block){.references = 1, .destroy = recycle_chunk};
    chunk->queue = queue;
    chunk->used = 0;
    queue->writing = chunk;
}

static void hand_over(struct queue *queue, bool only_if_idle)
{
    if (!queue->writing)
        return;
    pthread_mutex_lock(&queue->lock);
    if (!(only_if_idle && queue->waiting.length))
        g_queue_push_tail(&queue->waiting, g_steal_pointer(&queue->writing));
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
}

uint8_t *queue_reserve(struct queue *queue, size_t size)
{
    g_assert(size <= CHUNK_SIZE);
    if (queue->writing && size > CHUNK_SIZE - queue->writing->used)
        hand_over(queue, false);
    if (!queue->writing)
        start_chunk(queue);
    queue->writing->used += size;
    return queue->writing->bytes + queue->writing->used - size;
}

void queue_offer(struct queue *queue)
{
    hand_over(queue, true);
}

static void raise_flag(struct queue *queue, bool *flag)
{
    LOCK_FOR_SCOPE(&queue->lock);
    *flag = true;
    pthread_cond_broadcast(&queue->changed);
}

void queue_close(struct queue *queue)
{
    hand_over(queue, false);
    raise_flag(queue, &queue->is_closed);
}

void queue_abandon(struct queue *queue)
{
    raise_flag(queue, &queue->is_abandoned);
}

static struct chunk *await_chunk(struct queue *queue)
{
    LOCK_FOR_SCOPE(&queue->lock);
    while (!queue->waiting.length && !queue->is_closed)
        pthread_cond_wait(&queue->changed, &queue->lock);
    pthread_cond_broadcast(&queue->changed);
    return g_queue_pop_head(&queue->waiting);
}

void queue_next(struct queue *queue, struct record *record)
{
    while (!queue->reading || !record_parse(&queue->unread, &queue->reading->block, record)) {
        if (queue->reading)
            block_release(&queue->reading->block);
        queue->reading = await_chunk(queue);
        if (!queue->reading) {
            *record = (struct record){0};
            return;
        }
        queue->unread = cursor_over(queue->reading->bytes, queue->reading->used);
    }
}
