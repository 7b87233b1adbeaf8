// SPDX-License-Identifier: LGPL-3.0-or-later
// A short walk, which is enough to compare two accounts of one sample.
#pragma once

#include "unwind/walk/calls.h"

enum {
    PROBE_FRAMES = 8
};

// The innermost frames of a chain, without tail calls.
struct probe {
    uint64_t addresses[PROBE_FRAMES];
    uint64_t stack_pointers[PROBE_FRAMES]; // 0 where not known
    size_t count;
    unsigned interrupted; // a bit for each frame whose address follows no call
    bool is_whole;
};

// Sets `interrupted`, which all else needs.
void probe_find_interruptions(const struct cache *cache, struct probe *probe);
// A walk with the wrong registers reads the wrong words, and they seldom make a possible chain.
bool probe_is_possible(const struct cache *cache, const struct probe *probe);

static inline struct pc probe_pc(const struct probe *probe, size_t index)
{
    bool is_interrupted = probe->interrupted >> index & 1;
    return (struct pc){probe->addresses[index] + !is_interrupted, is_interrupted};
}

// Whether the frame is the one that a signal's handler returns to.
static inline bool probe_is_trampoline(const struct probe *probe, size_t index)
{
    return index + 1 < probe->count && probe_pc(probe, index + 1).is_interrupted;
}
