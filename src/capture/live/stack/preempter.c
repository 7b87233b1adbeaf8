// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/stack/preempter.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>

enum {
    // Reads may take a third of a CPU's time, and more for a moment.
    REST_PER_WORK = 2,
    DEBT_NANOSECONDS_MAX = 50000000,
    MINDED_RING_MIN = 1 << 20, // a smaller one leaves no time for waking the drain at second hand
    SWITCH_NANOSECONDS = 5000, // to us and back, which our clock does not see
    LONGEST_WAIT_NANOSECONDS = 500000000,
};

struct listener {
    struct preempter *preempter;
    struct workplace place;
    bool is_listening;
    uint64_t position;   // in the ring, of the first record that has not been seen
    uint64_t paid_until; // when all work so far will have had its rest
    uint64_t rest_until;
    uint8_t scratch[UINT16_MAX];
};

static void listen_to_samples(struct listener *listener, bool listens)
{
    const struct ring *ring = listener->preempter->ring;
    VEC_FOREACH(descriptor, &listener->preempter->shared->sampling->descriptors) {
        if (descriptor->cpu != ring->cpu || descriptor->event == NO_ID)
            continue;
        fcntl(descriptor->fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()});
        fcntl(descriptor->fd, F_SETFL, listens ? O_ASYNC : 0);
    }
    listener->is_listening = listens;
    listener->position = ring_head(ring);
    listener->preempter->minds_ring = listens && ring->size >= MINDED_RING_MIN;
    eventfd_write(listener->preempter->shared->pressure_fd, 1);
}

// The drain may have taken the sample already, but its bytes stay until the ring comes round.
static bool find_newest_sample(struct listener *listener, struct record *record)
{
    const struct ring *ring = listener->preempter->ring;
    uint64_t head = ring_head(ring), newest = head, position = listener->position;
    listener->position = head;
    if (head - position > ring->size)
        return false;
    for (; position != head && ring_record_at(ring, position, head, listener->scratch, record);
         position += record->size) {
        if (record->type == PERF_RECORD_SAMPLE)
            newest = position;
    }
    if (newest == head)
        return false;
    if (newest + record->size != head &&
        !ring_record_at(ring, newest, head, listener->scratch, record))
        return false;
    record_identify(record, listener->preempter->shared->recording);
    return record->event;
}

static void answer(struct listener *listener)
{
    struct preemption *shared = listener->preempter->shared;
    uint64_t start = capture_clock_now();
    const struct ring *ring = listener->preempter->ring;
    struct record record;
    if (find_newest_sample(listener, &record))
        shared->take(shared, &record, &listener->place);
    if (listener->preempter->minds_ring && ring_backlog(ring) > ring->size / 4)
        eventfd_write(shared->pressure_fd, 1);
    uint64_t end = capture_clock_now();
    listener->paid_until =
        MAX(listener->paid_until, start) + (1 + REST_PER_WORK) * (end - start + SWITCH_NANOSECONDS);
    if (listener->paid_until > end + DEBT_NANOSECONDS_MAX)
        listener->rest_until = listener->paid_until;
}

static bool await_signal(uint64_t nanoseconds)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGIO);
    return (nanoseconds ? sigtimedwait(&signals, NULL, &(struct timespec){0, (long)nanoseconds})
                        : sigwaitinfo(&signals, NULL)) == SIGIO;
}

static bool pin_to(int cpu)
{
    cpu_set_t *set = CPU_ALLOC(cpu + 1);
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    CPU_ZERO_S(size, set);
    CPU_SET_S(cpu, size, set);
    bool is_pinned = sched_setaffinity(0, size, set) == 0;
    CPU_FREE(set);
    return is_pinned;
}

static void *run(void *argument)
{
    g_autofree struct listener *listener = g_new0(struct listener, 1);
    listener->preempter = argument;
    struct preemption *shared = listener->preempter->shared;
    if (shared->is_over || !pin_to(listener->preempter->ring->cpu))
        return NULL;
    promptness_init(&listener->place.promptness);
    while (!shared->is_over) {
        uint64_t now = listener->place.promptness.ready_since = capture_clock_now();
        bool is_resting = now < listener->rest_until;
        bool listens = now < shared->wanted_until && !is_resting;
        if (listens != listener->is_listening) {
            listen_to_samples(listener, listens);
            if (!listens)
                shared->pause(shared, is_resting);
        }
        uint64_t patience = is_resting ? MIN(listener->rest_until - now, LONGEST_WAIT_NANOSECONDS)
                            : listens  ? LONGEST_WAIT_NANOSECONDS
                                       : 0;
        if (await_signal(patience) && listens)
            answer(listener);
    }
    listen_to_samples(listener, false);
    return NULL;
}

void preempter_rouse(struct preempter *preempter)
{
    if (preempter->thread.has_thread)
        pthread_kill(preempter->thread.thread, SIGIO);
    else
        background_start(&preempter->thread, run, preempter);
}

void preempter_finish(struct preempter *preempter)
{
    if (preempter->thread.has_thread)
        preempter_rouse(preempter);
    background_finish(&preempter->thread);
}
