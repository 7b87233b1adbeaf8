// SPDX-License-Identifier: GPL-3.0-or-later
// A sample's call chain, and its stored form.
#pragma once

#include "perfdata/sample.h"
#include "unwind/unspool.h"

enum {
    CHAIN_MAX_FRAMES = 16384 // a record holds about half as many
};

// Innermost frame first, so the kernel's frames precede the user's.
struct chain {
    const uint64_t *addresses; // for lookup: a return address less one
    const uint8_t *methods;    // enum unspool_method
    uint32_t count, kernel_count;
    enum unspool_stop kernel_stop, user_stop; // ROOT also for a half that does not exist
};

static inline bool chain_is_whole(const struct chain *chain)
{
    return chain->kernel_stop == UNSPOOL_STOP_ROOT && chain->user_stop == UNSPOOL_STOP_ROOT;
}

// Encodes a chain as a PERF_SAMPLE_CALLCHAIN field, count included, and as the trailer that goes
// after the sample's last field. Both are multiples of 8 bytes. If together they would exceed
// `room`, outer frames are dropped and the chain says so. Returns what was kept.
struct chain chain_store(const struct chain *chain, size_t room, GByteArray *field,
                         GByteArray *trailer);
bool chain_is_stored(const struct sample *sample);
// Decodes into `trace`. False if the sample's chain is not one that we stored.
bool chain_load(const struct sample *sample, struct unspool_trace *trace, struct chain *chain);
