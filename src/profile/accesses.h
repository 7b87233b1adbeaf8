// SPDX-License-Identifier: GPL-3.0-or-later
// Tells samples apart by more than their event, thread and stack: by the data that they touched,
// and by their CPU. That takes many more buckets, so only the fields that are asked for are kept.
#pragma once

#include "perfdata/memory_access.h"
#include "profile/profile.h"
#include "profile/selection.h"
#include "stacks/pipeline.h"
#include "symbols/data_names.h"

// Start with `fields` set and the rest zero.
struct accesses {
    unsigned fields;            // a set of enum access_field
    VEC(struct access_key) all; // their strings are raw bytes; the first stands for none
    VEC(uint8_t) told;          // by event: which of the fields some sample had
    struct data_names *names;
    char *levels[MEMORY_LEVEL_COUNT];
    struct idmap stages[3];
};

// Returns an index into `all`, which is not 0, and which no other event gets.
uint32_t accesses_add(struct accesses *accesses, const struct unwound *unwound,
                      const struct event *event);
void accesses_clear(struct accesses *accesses);

// The first whole event that has all that is asked of its data. NO_ID if there is none, or if
// nothing is asked.
uint32_t accesses_best_event(const struct accesses *accesses, const struct whole_events *events,
                             const struct selection *selection);
// Gives the profile its accesses, rules out the buckets that the selection's data and levels do,
// and weighs the others by latency where that applies. Fails if the shown events lack a field.
MUST_CHECK struct error *accesses_apply(const struct accesses *accesses,
                                        const struct whole_events *events,
                                        const struct selection *selection, struct profile *profile);
