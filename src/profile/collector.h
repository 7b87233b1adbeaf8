// SPDX-License-Identifier: GPL-3.0-or-later
// The sink that adds up samples by event, thread and chain, before anything has a name. Between any
// two samples, profile_build() can make a profile of what it has.
#pragma once

#include "perfdata/counts.h"
#include "perfdata/sideband.h"
#include "perfdata/weights.h"
#include "profile/accesses.h"
#include "profile/interner.h"
#include "profile/load_options.h"

struct event_total {
    struct sample_span span;
    uint64_t period_sum;
};

// A thread under one name.
struct collected_thread {
    struct task task;
    bool is_wanted;
    struct sample_span span; // of the samples that were collected
};

struct charge;

struct collector {
    const struct recording *recording;
    const struct load_options *options;
    struct interner interner;
    struct accesses accesses;
    VEC(struct collected_thread) threads;
    // A bucket has a node of the interner's for its stack. All weights are periods.
    VEC(struct bucket) buckets;
    VEC(struct timed_sample) timeline; // if the options want one
    bool is_unordered;

    // These are from before any filter.
    VEC(struct event_total) totals;
    struct sample_span span; // of all events
    struct losses losses;
    struct coverage coverage;
    uint32_t read_obstacles;

    // Only adding needs the rest.
    struct weights weights;
    struct idmap thread_index, bucket_index;
    VEC(uint32_t) first_bucket_plus_one; // by node
    VEC(struct charge) charges;
};

// Borrows both arguments. What the options' own selection rules out by thread or time, or as
// inlined, is not collected, which saves time and memory. Nor are data and levels that the options
// do not ask for.
struct collector *collector_new(const struct pipeline *pipeline,
                                const struct load_options *options);
void collector_free(struct collector *collector);
DEFINE_OWNED(collector)

struct sink collector_sink(struct collector *collector);
// Brings the buckets and the timeline up to date.
void collector_settle(struct collector *collector);
// The same after the last sample, and frees what only adding needs.
void collector_finish(struct collector *collector);
