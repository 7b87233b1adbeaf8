// SPDX-License-Identifier: GPL-3.0-or-later
// From a sample to its chain, by whatever means the sample allows.
#pragma once

#include "stacks/pipeline.h"
#include "stacks/user_state.h"

// Serves one thread.
struct tracer;

// Borrows its arguments.
struct tracer *tracer_new(const struct pipeline_options *options, struct modules *modules,
                          enum cpu_family family);
void tracer_free(struct tracer *tracer);

// A hint that this sample, which has been parsed, comes soon.
void tracer_prefetch(struct tracer *tracer, const struct unwound *unwound);

// The most room that one call below takes.
enum {
    TRACER_ROOM = 2 * CHAIN_MAX_FRAMES
};

// Sets `chain` and `second_opinion`, whose frames go to `room`, one after the other.
// `deferred` is the record with the sample's user chain, or NULL. Returns false if an engine was
// named but the sample has nothing for it to unwind.
bool tracer_trace(struct tracer *tracer, struct unwound *unwound, const struct record *deferred,
                  struct unspool_trace room);
