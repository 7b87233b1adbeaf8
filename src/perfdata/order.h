// SPDX-License-Identifier: GPL-3.0-or-later
// Puts a source's records in time order. Those without a time go first, and ties keep their order.
#pragma once

#include "perfdata/record.h"

typedef VEC(struct record) record_list;

// Start with `source` set and the rest zero.
struct order {
    struct source *source;
    record_list waiting, scratch;
    size_t given, ripe; // indexes in `waiting`: those between them can go
    uint64_t waiting_bytes;
    uint64_t latest_time, safe_time;
    struct record round; // if `bytes` is set, to be given after the ripe ones
    // The latest LOST record that has been read, if it came after a round. The kernel tells of a
    // loss when it is over, so it may have begun before any of the records that are still waiting.
    uint64_t loss_time;
    bool has_ended, has_warned;
};

// As a source's `next`, but the record is identified, and the caller must release its block.
// A FINISHED_ROUND follows the records that it set free.
MUST_CHECK struct error *order_next(struct order *order, struct record *record);
// Adds an identified record that is later than all that were given. Takes over its block.
void order_insert(struct order *order, const struct record *record);
void order_clear(struct order *order);
