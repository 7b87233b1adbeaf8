// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

// Calls `work` once for each index below `count`, on up to `threads` threads, the caller's among
// them, and returns when all are done.
void parallel_for(size_t count, unsigned threads, void (*work)(void *context, size_t index),
                  void *context);

// One call on a thread of its own. Zero is none.
struct background {
    void *(*run)(void *context);
    void *context;
    pthread_t thread;
    bool has_thread;
};

void background_start(struct background *task, void *(*run)(void *context), void *context);
// Waits for the call, or makes it now if there was no thread to be had. It may be repeated.
void background_finish(struct background *task);

// For a thread that sleeps a lot, and must run as soon as it is woken.
void thread_ask_for_prompt_turns(void);
