// SPDX-License-Identifier: LGPL-3.0-or-later
// The registers are either those of the interrupt, or those that the processor saved just before or
// after the event's instruction, and the sample does not say which. So each address to which they
// may belong is a guess, which is tried by walking a few frames from there.
#include "precise.h"

#include "returns.h"

enum {
    MAX_GUESSES = 32,
    GUESSED_SKID = 8, // instructions, where the interrupt's address is not known
    GUESSED_CALLS = 2,
};

struct guess {
    struct probe probe; // first, so that an explanation leads back to its guess
    uint64_t ip;
    unsigned pushed; // by a call that came between `ip` and the registers
    enum unspool_stop stop;
};

struct search {
    const struct cache *cache;
    const struct unspool_sample *sample;
    enum pace pace;
    bool takes_care; // a guess that fails is tried again at the careful pace, which is slow
    size_t count;
    struct guess guesses[MAX_GUESSES];
};

static enum unspool_stop walk_guess(const struct search *search, const struct guess *guess,
                                    struct trace *trace, bool may_take_care)
{
    struct unspool_sample sample = *search->sample;
    size_t skipped = guess->pushed < sample.stack_size ? guess->pushed : sample.stack_size;
    sample.ip = guess->ip;
    sample.registers[search->cache->arch->sp] += guess->pushed;
    sample.stack = skipped ? (const uint8_t *)sample.stack + skipped : sample.stack;
    sample.stack_size -= skipped;
    return walk_frames(search->cache, &sample, trace, search->pace, may_take_care);
}

static const struct rule *rule_at(const struct cache *cache, uint64_t ip)
{
    return &cache_rule(cache, cache_lookup(cache, (struct pc){ip, true}))->rule;
}

static bool is_root(const struct cache *cache, uint64_t ip)
{
    const struct rule *rule = rule_at(cache, ip);
    return rule_is_root(rule) || rule->is_root_in_child;
}

// Gives NULL unless the guess leads to callers, or shows that there are none.
static const struct probe *try_guess(struct search *search, uint64_t ip, unsigned pushed)
{
    if (search->count == MAX_GUESSES)
        return NULL;
    struct guess *guess = &search->guesses[search->count++];
    struct probe *probe = &guess->probe;
    uint8_t methods[PROBE_FRAMES];
    struct trace trace = {probe->addresses, methods, PROBE_FRAMES,
                          .stack_pointers = probe->stack_pointers};
    guess->ip = ip;
    guess->pushed = pushed;
    guess->stop = walk_guess(search, guess, &trace, search->takes_care);
    probe->count = trace.count;
    probe->is_whole = guess->stop == UNSPOOL_STOP_ROOT;
    // A zero in place of the return address ends a chain too, but a wrong guess often reads one.
    if ((probe->count < 2 && !is_root(search->cache, ip)) ||
        guess->stop == UNSPOOL_STOP_BAD_ADDRESS)
        return NULL;
    probe_find_interruptions(search->cache, probe);
    return probe_is_possible(search->cache, probe) ? probe : NULL;
}

// An expression may depend on the address, as that for a PLT does.
static bool have_one_rule(const struct cache *cache, uint64_t left, uint64_t right)
{
    uint32_t rule = cache_lookup(cache, (struct pc){left, true})->facts.rule;
    const struct cache_entry *entry = cache_lookup(cache, (struct pc){right, true});
    return left == right || (entry->facts.rule == rule &&
                             cache_rule(cache, entry)->rule.cfa.kind != LOCATION_EXPRESSION);
}

// The flow is by the process's addresses.
static struct flow flow_at(const struct cache *cache, uint64_t ip)
{
    uint64_t address;
    struct unspool_module *module = cache_locate(cache, (struct pc){ip, true}, &address);
    struct flow flow;
    if (!module || !arch_decode_flow(cache->arch, module_code(module, address), address, &flow))
        return (struct flow){0};
    flow.next += ip - address;
    return flow;
}

// Tries the registers as those that the event's instruction left, if that makes a difference.
static const struct probe *try_after_event(struct search *search, const struct flow *flow)
{
    const struct cache *cache = search->cache;
    uint64_t event_ip = search->sample->event_ip;
    if (flow->is_call)
        return cache->arch->link_register_bit ? NULL
                                              : try_guess(search, event_ip, cache->arch->word_size);
    if (flow->is_jump || !flow->falls_through || have_one_rule(cache, flow->next, event_ip))
        return NULL;
    return try_guess(search, flow->next, 0);
}

static enum call_fit fit_of(const struct search *search, const struct explanation *explanation)
{
    const struct probe *probe = explanation->probe;
    if (explanation->first_kept >= probe->count)
        return probe->is_whole ? CALL_SHOWN : CALL_IMPOSSIBLE;
    return cache_call_fit(search->cache, (struct pc){search->sample->event_ip, true},
                          (struct pc){probe->addresses[explanation->first_kept] + 1, false});
}

static struct rewind rewind_for(const struct search *search, unsigned limit)
{
    return (struct rewind){search->cache, search->sample->event_ip, .limit = limit};
}

// Where the event is a return, its registers are those at the place returned to. Whether they can
// be those, and would then have misled the walk from the interrupt's address.
static bool may_be_from_return(struct search *search, const struct explanation *found,
                               uint64_t interrupt_ip)
{
    if (!found->return_count)
        return false;
    uint64_t returned_to = found->returns[found->return_count - 1] + 1;
    bool is_same_frame = found->return_count == 1 && found->first_kept == 1 &&
                         have_one_rule(search->cache, returned_to, interrupt_ip) &&
                         cache_function_at(search->cache, returned_to) ==
                             cache_function_at(search->cache, interrupt_ip);
    return !is_same_frame && try_guess(search, returned_to, 0);
}

static struct rewind search_with_both(struct search *search, uint64_t interrupt_ip,
                                      bool may_be_events)
{
    const struct probe *at_interrupt = try_guess(search, interrupt_ip, 0);
    // The return from a signal leaves nothing of the handler's chain, and leads anywhere.
    if (rule_at(search->cache, search->sample->event_ip)->kind == RULE_SIGNAL &&
        rule_at(search->cache, interrupt_ip)->kind != RULE_SIGNAL)
        return rewind_for(search, 0);
    const struct probe *at_event[2] = {0};
    const struct flow flow = flow_at(search->cache, search->sample->event_ip);
    // A return leaves registers that no longer lead to its return address.
    if (may_be_events && !flow.is_return) {
        at_event[0] = try_guess(search, search->sample->event_ip, 0);
        at_event[1] = try_after_event(search, &flow);
    }
    struct rewind rewind = rewind_for(search, USUAL_SKID);
    do {
        if (at_interrupt)
            rewind_from_interrupt(&rewind, at_interrupt);
        for (size_t i = 0; i < 2; i++)
            if (at_event[i])
                rewind_from_event(&rewind, at_event[i], interrupt_ip);
    } while (rewind_widen(&rewind));
    if (may_be_events && flow.is_return)
        rewind.is_contested |= may_be_from_return(search, &rewind.found, interrupt_ip);
    if (rewind.found.probe || rewind.is_contested)
        return rewind;
    // The skid was long. Just the right call in just the right slot is evidence of its own.
    for (size_t i = 0; i < 2; i++) {
        struct explanation unmoved = {at_event[i], .first_kept = 1};
        if (at_event[i] && fit_of(search, &unmoved) == CALL_SHOWN)
            rewind_propose(&rewind, &unmoved);
    }
    return rewind;
}

// The guesses for an interrupt whose address is not known, by how well their callers fit.
struct candidates {
    struct rewind shown, possible;
    uint64_t calls[GUESSED_CALLS]; // the lookup addresses of those under way, outermost first
};

static void weigh(const struct search *search, const struct probe *probe, size_t depth,
                  struct candidates *candidates)
{
    if (!probe || probe->count <= depth)
        return;
    for (size_t i = 1; i <= depth; i++)
        if (probe->addresses[i] != candidates->calls[depth - i])
            return;
    struct explanation explanation = {probe, .first_kept = depth + 1};
    enum call_fit fit = fit_of(search, &explanation);
    if (fit != CALL_IMPOSSIBLE)
        rewind_propose(fit == CALL_SHOWN ? &candidates->shown : &candidates->possible,
                       &explanation);
}

// Guesses each place that the program can have come to from `ip`, once for each rule.
static void guess_ahead(struct search *search, uint64_t ip, unsigned budget, size_t depth,
                        struct candidates *candidates)
{
    const struct cache *cache = search->cache;
    uint64_t address;
    struct unspool_module *module = cache_locate(cache, (struct pc){ip, true}, &address);
    if (!module || search->count == MAX_GUESSES)
        return;
    struct skid_run run;
    skid_run_from(&cache->walker->short_skids, module, address, &run);
    size_t first = depth ? search->count : 0;
    for (const struct skid_point *at = run.points; at < run.points + run.count; at++) {
        bool is_new = !at->is_call && at->distance <= budget;
        for (size_t i = first; i < search->count && is_new; i++)
            is_new = !have_one_rule(cache, search->guesses[i].ip, ip + at->offset);
        if (is_new)
            weigh(search, try_guess(search, ip + at->offset, 0), depth, candidates);
    }
    for (const struct skid_point *at = run.points; at < run.points + run.count; at++) {
        if (at->has_callee && at->distance <= budget && depth < GUESSED_CALLS) {
            candidates->calls[depth] = ip + at->offset - 1;
            guess_ahead(search, ip + at->callee, budget - at->distance, depth + 1, candidates);
        }
    }
}

static struct rewind search_with_event_alone(struct search *search)
{
    uint64_t event_ip = search->sample->event_ip;
    struct candidates candidates = {rewind_for(search, 0), .possible = rewind_for(search, 0)};
    weigh(search, try_guess(search, event_ip, 0), 0, &candidates);
    search->takes_care = false; // the other guesses are many, and most are wrong
    const struct probe *unmoved = candidates.shown.found.probe;
    // A moved stack seldom shows a call of the event's function, except in a recursion.
    if (!unmoved ||
        (unmoved->count > 1 && cache_function_at(search->cache, unmoved->addresses[1]) ==
                                   cache_function_at(search->cache, event_ip)))
        guess_ahead(search, event_ip, GUESSED_SKID, 0, &candidates);
    if (!candidates.shown.found.probe) {
        const struct flow flow = flow_at(search->cache, event_ip);
        weigh(search, try_after_event(search, &flow), 0, &candidates);
    }
    struct rewind rewind = candidates.shown.found.probe ? candidates.shown : candidates.possible;
    rewind.limit = GUESSED_SKID;
    if (rewind.found.probe)
        returns_suspect(&rewind);
    return rewind;
}

// Without the instructions, nearness is the only sign that the program has stayed in the function.
static struct rewind search_without_code(struct search *search, uint64_t interrupt_ip)
{
    uint64_t event_ip = search->sample->event_ip;
    struct rewind rewind = rewind_for(search, 0);
    const struct probe *at_event = try_guess(search, event_ip, 0);
    if (!at_event || (interrupt_ip && !rewind_is_near(event_ip, interrupt_ip)))
        return rewind;
    rewind_propose(&rewind, &(struct explanation){at_event, .first_kept = 1});
    const struct probe *at_interrupt = interrupt_ip ? try_guess(search, interrupt_ip, 0) : NULL;
    if (at_interrupt)
        rewind_propose(&rewind, &(struct explanation){at_interrupt, .first_kept = 1});
    return rewind;
}

// Where no guess has led anywhere, the cause may be one that any sample would have met.
static enum unspool_stop explain_failure(const struct search *search)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->guesses[i].probe.count > 1 || search->guesses[i].probe.is_whole)
            return UNSPOOL_STOP_STACK_MOVED;
    enum unspool_stop stop = search->guesses[0].stop;
    return stop == UNSPOOL_STOP_BAD_ADDRESS ? UNSPOOL_STOP_STACK_MOVED : stop;
}

enum unspool_stop precise_walk(const struct cache *cache, const struct unspool_sample *sample,
                               struct trace *trace, enum pace pace)
{
    struct search search;
    search.cache = cache;
    search.sample = sample;
    search.pace = pace;
    search.takes_care = true;
    search.count = 0;
    bool has_later_ip = sample->ip != sample->event_ip;
    uint64_t interrupt_ip = has_later_ip ? sample->ip : sample->interrupt_ip;
    struct rewind rewind = !rewind_knows_code(cache, sample->event_ip)
                               ? search_without_code(&search, interrupt_ip)
                           : interrupt_ip ? search_with_both(&search, interrupt_ip, !has_later_ip)
                                          : search_with_event_alone(&search);
    bool is_known = rewind.found.probe && !rewind.is_contested;
    // Even a walk that is given up tells the recorder how far the stack reaches.
    const struct guess *guess =
        is_known ? (const struct guess *)rewind.found.probe : search.guesses;
    enum unspool_stop stop = walk_guess(&search, guess, trace, true);
    if (!trace->count)
        return stop;
    if (is_known && stop != UNSPOOL_STOP_BAD_ADDRESS)
        return rewind_apply(&rewind, trace) ? stop : UNSPOOL_STOP_TOO_DEEP;
    trace->count = 1;
    trace_set(trace, 0, sample->event_ip, UNSPOOL_METHOD_SAMPLED, 0);
    return explain_failure(&search);
}
