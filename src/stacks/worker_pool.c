// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/worker_pool.h"

enum {
    MAX_THREADS = 16,     // one thread reads and interns for all, and cannot feed more
    WAITING_BATCHES = 16, // so that workers have enough while that thread is in the kernel
};

struct slot {
    struct batch batch;
    bool is_unwound;
};

struct worker_pool {
    const struct unwind_context *context;
    struct sample_unwinder *own_unwinder;
    unsigned wanted_workers;
    VEC(pthread_t) workers;

    pthread_mutex_t lock;
    pthread_cond_t has_work, has_result;
    VEC(struct slot) ring;
    size_t collected, claimed, submitted; // each counts batches from the first
    bool is_closing;
};

static struct sample_unwinder *new_unwinder(const struct worker_pool *pool)
{
    return pool->context->options->skip_unwinding ? NULL : sample_unwinder_new(pool->context);
}

static bool is_thread_safe(const struct engine *engine)
{
    return !engine || engine->is_thread_safe;
}

struct worker_pool *worker_pool_new(const struct unwind_context *context)
{
    const struct pipeline_options *options = context->options;
    struct worker_pool *pool = g_new(struct worker_pool, 1);
    *pool = (struct worker_pool){
        .context = context,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .has_result = PTHREAD_COND_INITIALIZER,
    };
    if (!options->skip_unwinding && is_thread_safe(options->engine) &&
        is_thread_safe(options->against))
        pool->wanted_workers = CLAMP(options->threads, 1, MAX_THREADS) - 1;
    pool->own_unwinder = new_unwinder(pool);
    vec_extend_to(&pool->ring, pool->wanted_workers ? pool->wanted_workers + WAITING_BATCHES : 1);
    return pool;
}

static struct slot *slot_of(const struct worker_pool *pool, size_t batch_number)
{
    return &pool->ring.items[batch_number % pool->ring.count];
}

// Called with the lock held, which it gives up meanwhile.
static void unwind_next(struct worker_pool *pool, struct sample_unwinder *unwinder)
{
    struct slot *slot = slot_of(pool, pool->claimed++);
    pthread_mutex_unlock(&pool->lock);
    batch_unwind(&slot->batch, unwinder);
    pthread_mutex_lock(&pool->lock);
    slot->is_unwound = true;
    pthread_cond_signal(&pool->has_result);
}

static void *work(void *argument)
{
    struct worker_pool *pool = argument;
    struct sample_unwinder *unwinder = new_unwinder(pool);
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_closing) {
        if (pool->claimed < pool->submitted)
            unwind_next(pool, unwinder);
        else
            pthread_cond_wait(&pool->has_work, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    sample_unwinder_free(unwinder);
    return NULL;
}

void worker_pool_free(struct worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    VEC_FOREACH(worker, &pool->workers)
        pthread_join(*worker, NULL);
    VEC_FOREACH(slot, &pool->ring)
        batch_clear(&slot->batch);
    if (pool->own_unwinder)
        sample_unwinder_free(pool->own_unwinder);
    vec_free(&pool->workers);
    vec_free(&pool->ring);
    g_free(pool);
}

struct batch *worker_pool_open_batch(struct worker_pool *pool)
{
    return &slot_of(pool, pool->submitted)->batch;
}

void worker_pool_submit(struct worker_pool *pool)
{
    // Workers start as the need shows, so a small recording pays for none.
    pthread_t worker;
    if (pool->workers.count < pool->wanted_workers && batch_is_full(worker_pool_open_batch(pool)) &&
        pthread_create(&worker, NULL, work, pool) == 0)
        vec_push(&pool->workers, worker);
    pthread_mutex_lock(&pool->lock);
    slot_of(pool, pool->submitted++)->is_unwound = false;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->has_work);
}

bool worker_pool_is_full(const struct worker_pool *pool)
{
    return pool->submitted - pool->collected == pool->ring.count;
}

struct batch *worker_pool_collect(struct worker_pool *pool, bool may_wait)
{
    if (pool->collected == pool->submitted)
        return NULL;
    LOCK_FOR_SCOPE(&pool->lock);
    struct slot *oldest = slot_of(pool, pool->collected);
    while (!oldest->is_unwound) {
        if (!may_wait)
            return NULL;
        if (pool->claimed < pool->submitted)
            unwind_next(pool, pool->own_unwinder);
        else
            pthread_cond_wait(&pool->has_result, &pool->lock);
    }
    pool->collected++;
    return &oldest->batch;
}
