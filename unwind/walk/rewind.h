// SPDX-License-Identifier: LGPL-3.0-or-later
// Works out the chain that a precise event had from one that the program had a moment later. Each
// way in which the code leads from the event to that moment is an explanation. The chain is known
// if all short explanations agree on it.
#pragma once

#include "unwind/calls/skid.h"
#include "unwind/walk/calls.h"

enum {
    PROBE_FRAMES = 8,
    MAX_RETURNS = 3,
    // A longer explanation counts only if there is none this short. So no caller is false if the
    // program ran at most so many instructions.
    USUAL_SKID = 10,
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

// Whether the instructions at this address can be read.
bool rewind_knows_code(const struct cache *cache, uint64_t address);
unsigned rewind_distance_to_return(const struct cache *cache, uint64_t address);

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

// For a chain that was found without the interrupt's address. Contests it if the stack could look
// the same after the event's function has returned.
void rewind_suspect_return(struct rewind *rewind);

// Turns the whole chain of which the explanation's probe is the start into the event's. False if
// outer frames had to make room.
bool rewind_apply(const struct rewind *rewind, struct trace *trace);
