// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/doorbell.h"

#include "capture/access.h"

#include <sys/ioctl.h>

enum {
    EVENTS_MAX = 4096 // attaching to thousands of threads takes long enough as it is
};

void doorbell_open(struct doorbell *bell, const number_list *cpus)
{
    VEC_FOREACH(cpu, cpus) {
        struct ring ring;
        struct error *error = ring_open(*cpu, getpagesize(), true, &ring);
        if (!error)
            vec_push(&bell->rings, ring);
        error_free(error);
    }
}

void doorbell_add(struct doorbell *bell, int32_t tid, const struct perf_event_attr *sampled)
{
    struct perf_event_attr attr = access_dummy();
    attr.mmap = true;
    attr.inherit = sampled->inherit;
    attr.disabled = attr.enable_on_exec = sampled->enable_on_exec;
    VEC_FOREACH(ring, &bell->rings) {
        int fd = bell->events.count < EVENTS_MAX ? access_open(&attr, tid, ring->cpu, -1) : -1;
        if (fd < 0)
            return;
        vec_push(&bell->events, fd);
        error_free(ring_attach(ring, fd));
    }
}

void doorbell_close(struct doorbell *bell)
{
    VEC_FOREACH(fd, &bell->events)
        close(*fd);
    vec_free(&bell->events);
    rings_close(&bell->rings);
}

bool doorbell_answer(struct doorbell *bell)
{
    bool has_rung = false;
    VEC_FOREACH(ring, &bell->rings)
        has_rung |= ring_discard(ring);
    return has_rung;
}

void doorbell_mute(struct doorbell *bell, bool is_muted)
{
    if (bell->is_muted == is_muted)
        return;
    bell->is_muted = is_muted;
    VEC_FOREACH(ring, &bell->rings)
        ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, is_muted);
}
