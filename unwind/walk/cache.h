// SPDX-License-Identifier: LGPL-3.0-or-later
// A walker's cache. Its first level goes straight from a virtual address to a rule, with no look at
// the mappings; behind it is the rule cache.
#pragma once

#include "unwind/calls/call_path.h"
#include "unwind/calls/skid.h"
#include "unwind/walk/quick_rule.h"
#include "unwind/walk/rule_cache.h"

struct cache_entry {
    uint64_t pc;
    uint64_t tag; // stands for the space
    struct quick_rule quick;
    struct site_facts facts;
};

enum {
    CACHE_SETS = 4096,
    CHECKED_CALL_SLOTS = 2048,
    PLAIN_PAIR_SLOTS = 4096,
    CHECKED_LINK_SLOTS = 16384,
};

// One cache line, with the newer entry first.
struct cache_set {
    _Alignas(64) struct cache_entry ways[2];
};
_Static_assert(sizeof(struct cache_set) == 64, "a set is one cache line");

// How the call before one return address leads to one function.
struct checked_call {
    _Alignas(64) uint64_t pc;
    uint64_t tag;
    uint64_t pointer; // what its slot in the frame held, or 0
    uint32_t function;
    struct call_path path;
};

// What a chain of frame pointers has found at one address. That can take a look at the code.
struct checked_link {
    uint64_t pc, tag;
    bool is_interrupted;
    uint8_t use; // enum frame_pointer_use
};

enum {
    TRAILS = 16,
    TRAIL_LENGTH = 64,
};

// Where the last walk of one stack found its frames. The next will find many of them there again.
struct trail {
    uint32_t length, shift;
    uint32_t frame_ends[TRAIL_LENGTH]; // the low halves of addresses, plus `shift`
};

struct unspool_walker {
    // Indexed by `is_interrupted`. Interrupted addresses are many and seldom come again, so they
    // are kept from pushing out the return addresses.
    struct cache_set sets[2][CACHE_SETS];
    struct checked_call checked_calls[CHECKED_CALL_SLOTS];
    // Calls that lead to a function in every process, and add no frames; as through the PLT.
    uint64_t plain_pairs[PLAIN_PAIR_SLOTS];
    struct checked_link checked_links[CHECKED_LINK_SLOTS];
    struct trail trails[TRAILS];
    // A bit for each function above which a call through a lost pointer is known to add no frames.
    uint64_t plain_callees[MAX_IDS / 64];
    struct rule_cache rule_cache;
    struct memo call_paths; // behind `checked_calls`: those that hold in every process
    struct memo generated_rules;
    struct memo pointer_only; // by module and function
    struct memo lenders;      // by space: the interpreter in whose frame generated code runs
    struct skid_runs short_skids, long_skids;
    struct code_memos code_memos;
    uint32_t era; // how often the caches have been emptied, which renumbers the functions
};

static inline struct trail *walker_trail(struct unspool_walker *walker, uint64_t sp)
{
    return &walker->trails[(sp >> 20) * UINT64_C(0x9e3779b97f4a7c15) / (UINT64_MAX / TRAILS + 1)];
}

// A walker at work on one space.
struct cache {
    struct unspool_walker *walker;
    const struct unspool_space *space;
    const struct arch *arch; // NULL accepts modules of any
    uint64_t tag;
};

static inline struct cache cache_for(struct unspool_walker *walker,
                                     const struct unspool_space *space, const struct arch *arch)
{
    // Multiplying by an odd number keeps ids apart, and spreads a forked process over other sets.
    uint64_t tag = space->id * UINT64_C(0x9e3779b97f4a7c15) + (arch ? arch->id + 1 : 0);
    return (struct cache){walker, space, arch, tag};
}

static inline struct cache_set *cache_set_of(struct cache_set *sets, uint64_t tag, uint64_t pc)
{
    return &sets[(pc + tag) / 4 % CACHE_SETS];
}

static inline struct cache_entry *cache_peek(struct cache_set *sets, uint64_t tag, uint64_t pc)
{
    struct cache_entry *ways = cache_set_of(sets, tag, pc)->ways;
    if (__builtin_expect(ways[0].pc == pc && ways[0].tag == tag, 1))
        return &ways[0];
    return ways[1].pc == pc && ways[1].tag == tag ? &ways[1] : NULL;
}

struct cache_entry *cache_fill(const struct cache *cache, struct pc pc);

// The entry and its rule are valid until the next lookup.
static inline struct cache_entry *cache_lookup(const struct cache *cache, struct pc pc)
{
    struct cache_entry *entry =
        cache_peek(cache->walker->sets[pc.is_interrupted], cache->tag, pc.value);
    return entry ? entry : cache_fill(cache, pc);
}

static inline const struct cached_rule *cache_rule(const struct cache *cache,
                                                   const struct cache_entry *entry)
{
    return &cache->walker->rule_cache.rules[entry->facts.rule];
}

// What the instructions at `pc` say, whatever the tables do. It counts as a lookup.
const struct cached_rule *cache_analyse(const struct cache *cache, struct pc pc);
// Whether the address is executable and, as far as its code can be seen, follows a call. It counts
// as a lookup.
static inline bool cache_is_return_address(const struct cache *cache, struct pc pc)
{
    return cache_lookup(cache, pc)->facts.verdict == VERDICT_RETURN_ADDRESS;
}

// The number of the function at an instruction. It counts as a lookup.
static inline uint32_t cache_function_at(const struct cache *cache, uint64_t address)
{
    return cache_lookup(cache, (struct pc){address, true})->facts.function;
}

// The module at `pc` or NULL, and `pc` as an address in it. This is not cached.
struct unspool_module *cache_locate(const struct cache *cache, struct pc pc, uint64_t *address);
