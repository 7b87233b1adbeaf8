// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/parallel.h"

#include "base/vec.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>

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

void background_start(struct background *task, void *(*run)(void *context), void *context)
{
    *task = (struct background){.run = run, .context = context};
    // Signals are other threads' business, but for the one that a shrunken file raises.
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    task->has_thread = pthread_create(&task->thread, NULL, run, context) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void background_finish(struct background *task)
{
    if (task->has_thread)
        pthread_join(task->thread, NULL);
    else if (task->run)
        task->run(task->context);
    *task = (struct background){0};
}

// A thread that asks for short turns is woken sooner (Linux 6.12), and any user may ask.
void thread_ask_for_prompt_turns(void)
{
    setpriority(PRIO_PROCESS, gettid(), -20); // if permitted
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } request = {.size = sizeof request,
                 .policy = SCHED_OTHER,
                 .nice = getpriority(PRIO_PROCESS, gettid()),
                 .runtime = 100000};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &request, 0);
}
