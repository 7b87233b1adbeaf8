// SPDX-License-Identifier: LGPL-3.0-or-later
// Works out the chain that a precise event had from one that the program had a moment later. Each
// way in which the code leads from the event to that moment is an explanation. The chain is known
// if all short explanations agree on it.
#pragma once

#include "unwind/calls/call_site.h"
#include "unwind/calls/skid.h"
#include "unwind/walk/probe.h"

enum {
    MAX_RETURNS = 3,
    MAX_SEARCHES = 256, // of functions, for one question
};

// The event's callers are those that have been returned to, and then the probe's from `first_kept`.
struct explanation {
    const struct probe *probe;
    size_t first_kept, return_count;
    uint64_t returns[MAX_RETURNS]; // lookup addresses, outermost first
};

// Start with the first three set and the rest zero.
struct rewind {
    const struct cache *cache;
    uint64_t event_ip;
    unsigned limit;           // on the length of an explanation
    struct explanation found; // has no probe if there is none
    bool is_contested;        // another gives other callers, or callers that cannot be told
};

static inline struct skid_runs *rewind_runs(const struct rewind *rewind)
{
    struct unspool_walker *walker = rewind->cache->walker;
    return rewind->limit <= USUAL_SKID ? &walker->short_skids : &walker->long_skids;
}

static inline struct file_pc rewind_locate(const struct cache *cache, struct pc pc)
{
    struct file_pc place = {.pc.is_interrupted = pc.is_interrupted};
    place.module = cache_locate(cache, pc, &place.pc.value);
    return place;
}

static inline struct branch rewind_call_before(struct file_pc caller)
{
    return caller.module ? module_call_before(caller.module, caller.pc.value) : (struct branch){0};
}

// Whether the instructions at this address can be read.
bool rewind_knows_code(const struct cache *cache, uint64_t address);

// Whether a short skid can lie between two addresses of one function.
static inline bool rewind_is_near(uint64_t event_ip, uint64_t address)
{
    const uint64_t reach = 64; // bytes
    return address - event_ip + reach <= 2 * reach;
}

// Raises the limit if nothing has been found within it, and says whether it did.
static inline bool rewind_widen(struct rewind *rewind)
{
    if (rewind->found.probe || rewind->is_contested || rewind->limit == SKID_HORIZON)
        return false;
    rewind->limit = SKID_HORIZON;
    return true;
}

// The probe must outlive the rewind.
void rewind_propose(struct rewind *rewind, const struct explanation *explanation);
// For the chain at the interrupt.
void rewind_from_interrupt(struct rewind *rewind, const struct probe *probe);
// For a chain that was walked with the event's registers, but through the later stack. Calls since
// may have overwritten its return addresses.
void rewind_from_event(struct rewind *rewind, const struct probe *probe, uint64_t interrupt_ip);

// Turns the whole chain of which the explanation's probe is the start into the event's. False if
// outer frames had to make room.
bool rewind_apply(const struct rewind *rewind, struct trace *trace);
