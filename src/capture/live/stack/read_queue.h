// SPDX-License-Identifier: GPL-3.0-or-later
// Holds the notes of each read until the pipeline comes to its sample.
#pragma once

#include "perfdata/sample.h"

struct read_queue;

struct stack_read {
    struct block block; // first, so that a pointer to it is one to the read
    GByteArray *notes;
    // The rest is private.
    struct read_queue *queue;
    uint64_t time;
    int32_t tid;
    bool is_finished;
};

struct read_queue *read_queue_new(void);
// All blocks must have been released.
void read_queue_free(struct read_queue *queue);
// Readable when so much has gathered that the pipeline should not wait for its next round.
int read_queue_pressure_fd(const struct read_queue *queue);

// The side of those who read. NULL if too much is waiting.
struct stack_read *read_queue_begin(struct read_queue *queue, const struct sample *sample);
// A read without notes counts as none.
void read_queue_finish(struct stack_read *read);
// Frees the memory that is kept for later reads.
void read_queue_shrink(struct read_queue *queue);

// The pipeline's side, in time order. Waits for a read that is under way. NULL if there is none.
struct stack_read *read_queue_take(struct read_queue *queue, const struct record *sample);
