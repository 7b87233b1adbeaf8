// SPDX-License-Identifier: LGPL-3.0-or-later
#include "precise_chain.h"

#include "chain_check.h"
#include "rewind.h"

static void keep_only_event(uint64_t event_ip, struct unspool_trace *trace)
{
    trace->addresses[0] = event_ip;
    trace->count = 1;
}

bool precise_chain_rewind_unread(uint64_t event_ip, struct unspool_trace *trace)
{
    struct trace chain = {trace->addresses, trace->methods, trace->capacity, .count = trace->count};
    bool has_stayed = rewind_is_near(event_ip, chain.addresses[0]);
    bool has_called = chain.count > 1 && chain.addresses[1] >= event_ip &&
                      rewind_is_near(event_ip, chain.addresses[1]);
    if (has_stayed == has_called) {
        keep_only_event(event_ip, trace);
        return false;
    }
    trace_remove(&chain, 0, has_called);
    trace_set(&chain, 0, event_ip, UNSPOOL_METHOD_SAMPLED, 0);
    trace->count = chain.count;
    return true;
}

static bool rewind_chain(const struct cache *cache, uint64_t event_ip, enum unspool_stop *stop,
                         struct trace *trace)
{
    struct probe probe = {0};
    for (; probe.count < trace->count && probe.count < PROBE_FRAMES &&
           trace->methods[probe.count] != UNSPOOL_METHOD_GAP;
         probe.count++)
        probe.addresses[probe.count] = trace->addresses[probe.count];
    probe_find_interruptions(cache, &probe);
    struct rewind rewind = {cache, event_ip, .limit = USUAL_SKID};
    do
        rewind_from_interrupt(&rewind, &probe);
    while (rewind_widen(&rewind));
    if (!rewind.found.probe || rewind.is_contested)
        return false;
    if (!rewind_apply(&rewind, trace))
        *stop = UNSPOOL_STOP_TOO_DEEP;
    return true;
}

enum unspool_stop precise_chain_check(struct unspool_walker *walker,
                                      const struct unspool_space *space, uint64_t event_ip,
                                      struct unspool_trace *trace)
{
    const struct cache cache = cache_for(walker, space, NULL);
    struct trace chain = {trace->addresses, trace->methods, trace->capacity, .count = trace->count};
    enum unspool_stop stop = chain_check(&cache, 0, &chain);
    trace->count = chain.count;
    if (!rewind_knows_code(&cache, event_ip))
        return precise_chain_rewind_unread(event_ip, trace) ? stop : UNSPOOL_STOP_STACK_MOVED;
    if (!rewind_chain(&cache, event_ip, &stop, &chain)) {
        keep_only_event(event_ip, trace);
        return UNSPOOL_STOP_STACK_MOVED;
    }
    cache_insert_tail_calls(&cache, &chain);
    trace->count = chain.count;
    return stop;
}
