// SPDX-License-Identifier: LGPL-3.0-or-later
// What lies between a frame and its caller, worked out once for each pair.
#pragma once

#include "unwind/walk/cache.h"
#include "unwind/walk/trace.h"

// Whether the pair needs no closer look.
static inline bool is_plain_call(struct site_facts caller, uint32_t function)
{
    return (caller.entered == function) | (caller.entered == ID_ANY);
}

static inline bool is_indirect_call(struct site_facts caller)
{
    return caller.entered == ID_POINTER || caller.entered >= MAX_IDS;
}

static inline bool is_plain_callee(const struct unspool_walker *walker, uint32_t function)
{
    return walker->plain_callees[function / 64] >> function % 64 & 1;
}

static inline uint64_t call_pair(struct site_facts caller, uint32_t function)
{
    return (uint64_t)caller.entered << 32 | function;
}

static inline uint64_t *plain_pair_slot(struct unspool_walker *walker, uint64_t pair)
{
    return &walker->plain_pairs[pair * UINT64_C(0x9e3779b97f4a7c15) /
                                (UINT64_MAX / PLAIN_PAIR_SLOTS + 1)];
}

// Whether an earlier look has found that the call leads to the function, and adds no frames.
static inline bool was_found_plain(struct unspool_walker *walker, struct site_facts caller,
                                   uint32_t function)
{
    uint64_t pair = call_pair(caller, function);
    return caller.entered == ID_POINTER ? is_plain_callee(walker, function)
                                        : *plain_pair_slot(walker, pair) == pair;
}

static inline struct checked_call *checked_call_slot(struct unspool_walker *walker, uint64_t tag,
                                                     uint64_t pc, uint32_t function)
{
    uint64_t hash = (pc + tag + ((uint64_t)function << 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return &walker->checked_calls[hash / (UINT64_MAX / CHECKED_CALL_SLOTS + 1)];
}

// For a call with ID_SPILLED: where its destination is kept.
static inline uint64_t spill_address(struct site_facts caller, uint64_t sp, uint64_t fp)
{
    return (caller.entered & ID_FROM_FP ? fp : sp) + (int64_t)(int16_t)caller.entered * 8;
}

static inline bool checked_call_is(const struct checked_call *call, uint64_t tag, uint64_t pc,
                                   uint32_t function, uint64_t pointer)
{
    return call->pc == pc && call->tag == tag && call->function == function &&
           call->pointer == pointer;
}

// `caller` is a return address, and `frame` is its state, or NULL. This counts as a lookup, and the
// result is valid until the next.
const struct call_path *cache_call_path(const struct cache *cache, struct pc callee,
                                        struct pc caller, const struct frame_state *frame);

enum call_fit {
    CALL_IMPOSSIBLE,
    CALL_POSSIBLE, // as any call through a pointer is
    CALL_SHOWN,    // the code names the way
};

// How well the call before `caller` fits `callee`. This counts as a lookup.
enum call_fit cache_call_fit(const struct cache *cache, struct pc callee, struct pc caller);
// Whether the call before `caller` can have led to `callee`. This counts as a lookup.
bool cache_may_lead_to(const struct cache *cache, struct pc callee, struct pc caller);
// The same for a call that is known to have gone to `entry`. Only the plain case is cached.
bool cache_entry_may_lead_to(const struct cache *cache, uint64_t entry, struct pc callee);
// Whether `caller` is a return address whose call can have led to the address `callee`.
bool cache_is_possible_call(const struct cache *cache, uint64_t callee, struct pc caller);
// Puts the frames of tail calls into a chain that has none, as far as there is room.
void cache_insert_tail_calls(const struct cache *cache, struct trace *trace);
// Whether a function or a PLT stub is there. This is not cached.
bool cache_starts_function(const struct cache *cache, uint64_t pointer);
