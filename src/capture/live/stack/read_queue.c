// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/stack/read_queue.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

enum {
    PRESSURE_BYTES = 8 << 20,
    HELD_BYTES_MAX = 256 << 20,
};

struct read_queue {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    GQueue waiting;              // by time
    atomic_size_t waiting_count; // which spares most samples the lock
    GQueue spare; // used again, since the thread would stand still for each page fault of ours
    size_t held_bytes, bytes_since_pressure;
    int pressure_fd;
};

static void read_free(void *data)
{
    struct stack_read *read = data;
    g_byte_array_unref(read->notes);
    g_free(read);
}

struct read_queue *read_queue_new(void)
{
    struct read_queue *queue = g_new(struct read_queue, 1);
    *queue = (struct read_queue){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                 .pressure_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    return queue;
}

void read_queue_free(struct read_queue *queue)
{
    g_queue_clear_full(&queue->waiting, read_free);
    g_queue_clear_full(&queue->spare, read_free);
    fd_cleanup(&queue->pressure_fd);
    g_free(queue);
}

int read_queue_pressure_fd(const struct read_queue *queue)
{
    return queue->pressure_fd;
}

static void put_aside(struct stack_read *read)
{
    read->queue->held_bytes -= read->notes->len;
    g_byte_array_set_size(read->notes, 0);
    g_queue_push_head(&read->queue->spare, read);
}

static void recycle(struct block *block)
{
    struct stack_read *read = (struct stack_read *)block;
    LOCK_FOR_SCOPE(&read->queue->lock);
    put_aside(read);
}

struct stack_read *read_queue_begin(struct read_queue *queue, const struct sample *sample)
{
    LOCK_FOR_SCOPE(&queue->lock);
    if (queue->held_bytes > HELD_BYTES_MAX)
        return NULL;
    struct stack_read *read = g_queue_pop_head(&queue->spare) ?: g_new0(struct stack_read, 1);
    *read = (struct stack_read){
        {1, recycle}, read->notes ?: g_byte_array_new(), queue, sample->time, .tid = sample->tid};
    GList *earlier = queue->waiting.tail;
    while (earlier && ((struct stack_read *)earlier->data)->time > read->time)
        earlier = earlier->prev;
    g_queue_insert_after(&queue->waiting, earlier, read);
    queue->waiting_count++;
    return read;
}

void read_queue_finish(struct stack_read *read)
{
    struct read_queue *queue = read->queue;
    LOCK_FOR_SCOPE(&queue->lock);
    read->is_finished = true;
    queue->held_bytes += read->notes->len;
    queue->bytes_since_pressure += read->notes->len;
    if (queue->bytes_since_pressure > PRESSURE_BYTES) {
        queue->bytes_since_pressure = 0;
        eventfd_write(queue->pressure_fd, 1);
    }
    pthread_cond_signal(&queue->finished);
}

void read_queue_shrink(struct read_queue *queue)
{
    LOCK_FOR_SCOPE(&queue->lock);
    g_queue_clear_full(&queue->spare, read_free);
}

struct stack_read *read_queue_take(struct read_queue *queue, const struct record *sample)
{
    if (!queue->waiting_count)
        return NULL;
    LOCK_FOR_SCOPE(&queue->lock);
    for (GList *link = queue->waiting.head; link;) {
        struct stack_read *read = link->data;
        if (read->time > sample->time)
            break;
        if (read->time == sample->time && read->tid != record_thread(sample).tid) {
            link = link->next;
            continue;
        }
        while (!read->is_finished)
            pthread_cond_wait(&queue->finished, &queue->lock);
        g_queue_delete_link(&queue->waiting, link);
        queue->waiting_count--;
        if (read->time == sample->time && read->notes->len)
            return read;
        put_aside(read);
        link = queue->waiting.head;
    }
    return NULL;
}
