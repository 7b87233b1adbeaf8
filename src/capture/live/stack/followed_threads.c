// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/stack/followed_threads.h"

#include "capture/access.h"

static void thread_free(void *data)
{
    struct followed_thread *thread = data;
    thread_memory_clear(&thread->memory);
    witness_close(&thread->witness);
    g_free(thread);
}

void followed_threads_init(struct followed_threads *threads)
{
    *threads = (struct followed_threads){
        PTHREAD_MUTEX_INITIALIZER,
        .by_tid = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, thread_free)};
}

void followed_threads_clear(struct followed_threads *threads)
{
    g_hash_table_unref(threads->by_tid);
}

struct followed_thread *followed_threads_borrow(struct followed_threads *threads,
                                                const struct sample *sample, bool starts_following)
{
    LOCK_FOR_SCOPE(&threads->lock);
    struct followed_thread *thread = g_hash_table_lookup(threads->by_tid, &sample->tid);
    if (!thread && starts_following) {
        thread = g_new(struct followed_thread, 1);
        *thread = (struct followed_thread){sample->tid, .last_use = capture_clock_now(),
                                           .memory = thread_memory_of(sample->pid, sample->tid)};
        g_hash_table_add(threads->by_tid, thread);
    }
    if (!thread || thread->is_lent)
        return NULL;
    thread->is_lent = true;
    return thread;
}

void followed_threads_return(struct followed_threads *threads, struct followed_thread *thread)
{
    LOCK_FOR_SCOPE(&threads->lock);
    thread->is_lent = false;
}

void followed_threads_sweep(struct followed_threads *threads, uint64_t now)
{
    // Closing takes a while, so it comes after the lock is released.
    g_autoptr(GPtrArray) gone = g_ptr_array_new_with_free_func(thread_free);
    LOCK_FOR_SCOPE(&threads->lock);
    if (now < threads->next_sweep)
        return;
    threads->next_sweep = now + READ_HOLD_NANOSECONDS / 4;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, threads->by_tid);
    for (struct followed_thread *thread;
         g_hash_table_iter_next(&iterator, (void **)&thread, NULL);) {
        if (!thread->is_lent && thread->last_use + READ_HOLD_NANOSECONDS < now) {
            g_hash_table_iter_steal(&iterator);
            g_ptr_array_add(gone, thread);
        }
    }
}
