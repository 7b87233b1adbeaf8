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

struct crew {
    const struct pipeline_options *options;
    enum cpu_family family;
    struct modules *modules;
    struct tracer *own_tracer;
    unsigned wanted_workers;
    VEC(pthread_t) workers;

    pthread_mutex_t lock;
    pthread_cond_t has_work, has_result;
    VEC(struct slot) ring;
    size_t collected, claimed, submitted; // each counts batches from the first
    bool is_closing;
};

static struct tracer *new_tracer(const struct crew *crew)
{
    const struct pipeline_options *options = crew->options;
    return options->skip_unwinding ? NULL : tracer_new(options, crew->modules, crew->family);
}

static bool is_thread_safe(const struct engine *engine)
{
    return !engine || engine->is_thread_safe;
}

struct crew *crew_new(const struct pipeline_options *options, struct modules *modules,
                      enum cpu_family family)
{
    struct crew *crew = g_new(struct crew, 1);
    *crew = (struct crew){
        .options = options,
        .family = family,
        .modules = modules,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .has_result = PTHREAD_COND_INITIALIZER,
    };
    if (!options->skip_unwinding && is_thread_safe(options->engine) &&
        is_thread_safe(options->against))
        crew->wanted_workers = CLAMP(options->threads, 1, MAX_THREADS) - 1;
    crew->own_tracer = new_tracer(crew);
    vec_extend_to(&crew->ring, crew->wanted_workers ? crew->wanted_workers + WAITING_BATCHES : 1);
    return crew;
}

static struct slot *slot_of(const struct crew *crew, size_t batch_number)
{
    return &crew->ring.items[batch_number % crew->ring.count];
}

// Called with the lock held, which it gives up meanwhile.
static void unwind_next(struct crew *crew, struct tracer *tracer)
{
    struct slot *slot = slot_of(crew, crew->claimed++);
    pthread_mutex_unlock(&crew->lock);
    batch_unwind(&slot->batch, tracer);
    pthread_mutex_lock(&crew->lock);
    slot->is_unwound = true;
    pthread_cond_signal(&crew->has_result);
}

static void *work(void *argument)
{
    struct crew *crew = argument;
    struct tracer *tracer = new_tracer(crew);
    pthread_mutex_lock(&crew->lock);
    while (!crew->is_closing) {
        if (crew->claimed < crew->submitted)
            unwind_next(crew, tracer);
        else
            pthread_cond_wait(&crew->has_work, &crew->lock);
    }
    pthread_mutex_unlock(&crew->lock);
    tracer_free(tracer);
    return NULL;
}

void crew_free(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->is_closing = true;
    pthread_cond_broadcast(&crew->has_work);
    pthread_mutex_unlock(&crew->lock);
    VEC_FOREACH(worker, &crew->workers)
        pthread_join(*worker, NULL);
    VEC_FOREACH(slot, &crew->ring)
        batch_clear(&slot->batch);
    if (crew->own_tracer)
        tracer_free(crew->own_tracer);
    vec_free(&crew->workers);
    vec_free(&crew->ring);
    g_free(crew);
}

struct batch *crew_open_batch(struct crew *crew)
{
    return &slot_of(crew, crew->submitted)->batch;
}

void crew_submit(struct crew *crew)
{
    // Workers start as the need shows, so a small recording pays for none.
    pthread_t worker;
    if (crew->workers.count < crew->wanted_workers && batch_is_full(crew_open_batch(crew)) &&
        pthread_create(&worker, NULL, work, crew) == 0)
        vec_push(&crew->workers, worker);
    pthread_mutex_lock(&crew->lock);
    slot_of(crew, crew->submitted++)->is_unwound = false;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_signal(&crew->has_work);
}

bool crew_is_full(const struct crew *crew)
{
    return crew->submitted - crew->collected == crew->ring.count;
}

struct batch *crew_collect(struct crew *crew, bool may_wait)
{
    if (crew->collected == crew->submitted)
        return NULL;
    LOCK_FOR_SCOPE(&crew->lock);
    struct slot *oldest = slot_of(crew, crew->collected);
    while (!oldest->is_unwound) {
        if (!may_wait)
            return NULL;
        if (crew->claimed < crew->submitted)
            unwind_next(crew, crew->own_tracer);
        else
            pthread_cond_wait(&crew->has_result, &crew->lock);
    }
    crew->collected++;
    return &oldest->batch;
}
