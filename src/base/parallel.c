// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/parallel.h"

#include "base/vec.h"

#include <stdatomic.h>

struct loop {
    atomic_size_t next;
    size_t count;
    void (*work)(void *context, size_t index);
    void *context;
};

static void *run_loop(void *argument)
{
    struct loop *loop = argument;
    for (size_t index; (index = atomic_fetch_add(&loop->next, 1)) < loop->count;)
        loop->work(loop->context, index);
    return NULL;
}

void parallel_for(size_t count, unsigned threads, void (*work)(void *context, size_t index),
                  void *context)
{
    struct loop loop = {.count = count, .work = work, .context = context};
    OWNED_VEC(pthread_t) helpers = {0};
    pthread_t helper;
    while (helpers.count + 1 < MIN(count, threads) &&
           pthread_create(&helper, NULL, run_loop, &loop) == 0)
        vec_push(&helpers, helper);
    run_loop(&loop);
    VEC_FOREACH(started, &helpers)
        pthread_join(*started, NULL);
}
