// SPDX-License-Identifier: GPL-3.0-or-later
// Carries records from the thread that drains the rings to the one that unwinds them.
#pragma once

#include "perfdata/record.h"

struct queue;

struct queue *queue_new(void);
// All blocks must have been released.
void queue_free(struct queue *queue);

// The writer's side. Room for one record or more, which waits while the reader is far behind.
uint8_t *queue_reserve(struct queue *queue, size_t size);
// Offers what was written, unless the reader is still busy and more may as well gather.
void queue_offer(struct queue *queue);
void queue_close(struct queue *queue);

// The reader's side, with the terms of `source.next`.
void queue_next(struct queue *queue, struct record *record);
// The reader wants no more, so the writer must not wait for it.
void queue_abandon(struct queue *queue);
