// SPDX-License-Identifier: GPL-3.0-or-later
// What a sample weighs, and for which events. Most count for their own event, by their period. One
// that reads counters counts for each, by the counter's increase since it was last read.
#pragma once

#include "perfdata/sample.h"

struct weight {
    const struct event *event;
    uint64_t period;
};

// Zero is the state before the first sample.
struct weights {
    VEC(struct weight) of_sample;
    struct idmap counter_index;
    VEC(uint64_t) last_values;
};

// Fills `of_sample`. Samples must come in time order.
void weights_update(struct weights *weights, const struct recording *recording,
                    const struct event *event, const struct sample *sample);
void weights_clear(struct weights *weights);
