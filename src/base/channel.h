// SPDX-License-Identifier: GPL-3.0-or-later
// Hands pointers from one thread to another, in order. ThreadSanitizer cannot see the lock of
// GLib's own.
#pragma once

#include "base/guard.h"

#include <glib.h>

struct channel {
    pthread_mutex_t lock;
    pthread_cond_t has_items;
    GQueue items;
};

#define CHANNEL_INIT ((struct channel){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, {0}})

static inline void channel_send(struct channel *channel, void *item)
{
    LOCK_FOR_SCOPE(&channel->lock);
    g_queue_push_tail(&channel->items, item);
    pthread_cond_signal(&channel->has_items);
}

// Waits for an item.
static inline void *channel_receive(struct channel *channel)
{
    LOCK_FOR_SCOPE(&channel->lock);
    while (!channel->items.length)
        pthread_cond_wait(&channel->has_items, &channel->lock);
    return g_queue_pop_head(&channel->items);
}
