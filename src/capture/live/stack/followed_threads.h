// SPDX-License-Identifier: GPL-3.0-or-later
// The threads whose stacks are read beyond the kernel's copy. Any of our threads may borrow one.
#pragma once

#include "capture/live/stack/read_plan.h"
#include "capture/live/stack/witness.h"

struct followed_thread {
    int32_t tid; // its key
    bool is_lent;
    bool has_needless_full_copies; // a walk has ended within one
    uint64_t last_use;             // when it was last needed
    uint64_t last_proof;           // when its witness was opened, or last served a read
    unsigned holes;                // walks that ended at a page that is not resident
    struct thread_memory memory;
    struct witness witness;
    struct read_plan plan;
};

struct followed_threads {
    pthread_mutex_t lock;
    GHashTable *by_tid;
    uint64_t next_sweep;
};

void followed_threads_init(struct followed_threads *threads);
void followed_threads_clear(struct followed_threads *threads);

// NULL if the sample's thread is lent out, or if it is not followed and need not be.
struct followed_thread *followed_threads_borrow(struct followed_threads *threads,
                                                const struct sample *sample, bool starts_following);
void followed_threads_return(struct followed_threads *threads, struct followed_thread *thread);
// Forgets those that have not been needed for a while.
void followed_threads_sweep(struct followed_threads *threads, uint64_t now);
