// SPDX-License-Identifier: GPL-3.0-or-later
// From a sample to its chain, by whatever means the sample allows.
#pragma once

#include "stacks/pipeline.h"
#include "stacks/user_state.h"

// What the threads share.
struct unwind_context {
    const struct pipeline_options *options;
    enum cpu_family family;
    struct modules *modules;
    struct kernel_stacks *kernel;
    struct kernel_origin *kernel_origin;
    struct live_target *code_target; // has generated code that is in no note; or NULL
    struct live_target *dumps;       // has the CFI of generated code; or NULL
    struct stack_source *stacks;     // or NULL
};

// Serves one thread.
struct sample_unwinder;

// Borrows the context.
struct sample_unwinder *sample_unwinder_new(const struct unwind_context *context);
void sample_unwinder_free(struct sample_unwinder *unwinder);

// A hint that this sample, which has been parsed, comes soon.
void sample_unwinder_prefetch(struct sample_unwinder *unwinder, const struct unwound *unwound);

// The most room that one call below takes.
enum {
    SAMPLE_UNWIND_ROOM = 2 * CHAIN_MAX_FRAMES
};

// Sets `chain` and `second_opinion`, whose frames go to `room`, one after the other.
// `deferred` is the record with the sample's user chain, or NULL. Returns false if an engine was
// named but the sample has nothing for it to unwind.
bool sample_unwind(struct sample_unwinder *unwinder, struct unwound *unwound,
                   const struct record *deferred, struct unspool_trace room);
