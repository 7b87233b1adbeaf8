// SPDX-License-Identifier: GPL-3.0-or-later
// A thread of ours on one CPU. While it listens, each sample there wakes it, and the kernel
// switches to it before the sampled thread's next instruction. It sends that thread nothing.
#pragma once

#include "base/parallel.h"
#include "capture/live/stack/promptness.h"
#include "capture/sampling.h"

#include <stdatomic.h>

// What a preempter lends to the work on each sample.
struct workplace {
    struct promptness promptness;
    uint8_t scratch[UINT16_MAX]; // on the stack, it would cut the samples of ourselves
};

// What the preempters of all CPUs share.
struct preemption {
    const struct sampling *sampling;
    const struct recording *recording;
    int pressure_fd; // an eventfd, which wakes the drain
    _Atomic uint64_t wanted_until;
    atomic_bool is_over;
    // Takes the newest sample of a CPU, on that CPU. The record may be overwritten meanwhile.
    void (*take)(struct preemption *preemption, const struct record *record,
                 struct workplace *place);
    // Called when a preempter stops listening: until the next is wanted, or to give the CPU a rest.
    void (*pause)(struct preemption *preemption, bool is_resting);
};

struct preempter {
    struct preemption *shared;
    const struct ring *ring;
    struct background thread;
    atomic_bool minds_ring; // it wakes the drain when the ring is filling up
};

// Starts its thread, or tells that to look at `wanted_until` and `is_over` again.
void preempter_rouse(struct preempter *preempter);
// After `is_over` has been set.
void preempter_finish(struct preempter *preempter);
