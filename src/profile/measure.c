// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/measure.h"

#include "events/event_spec.h"

enum {
    SUBJECT_CACHE = 1,
    SUBJECT_BRANCHES,
    SUBJECT_ONE_CACHE, // plus the cache and the operation, as in an event's config
};

static struct measure of_generic(uint32_t config)
{
    switch (config) {
    case PERF_COUNT_HW_CPU_CYCLES:
        return (struct measure){.quantity = QUANTITY_CYCLES};
    case PERF_COUNT_HW_STALLED_CYCLES_FRONTEND:
    case PERF_COUNT_HW_STALLED_CYCLES_BACKEND:
        return (struct measure){.quantity = QUANTITY_STALLED_CYCLES};
    case PERF_COUNT_HW_INSTRUCTIONS:
        return (struct measure){.quantity = QUANTITY_INSTRUCTIONS};
    case PERF_COUNT_HW_CACHE_REFERENCES:
        return (struct measure){QUANTITY_ACCESSES, .subject = SUBJECT_CACHE};
    case PERF_COUNT_HW_CACHE_MISSES:
        return (struct measure){QUANTITY_MISSES, .subject = SUBJECT_CACHE};
    case PERF_COUNT_HW_BRANCH_INSTRUCTIONS:
        return (struct measure){QUANTITY_ACCESSES, .subject = SUBJECT_BRANCHES};
    case PERF_COUNT_HW_BRANCH_MISSES:
        return (struct measure){QUANTITY_MISSES, .subject = SUBJECT_BRANCHES};
    default:
        return (struct measure){0};
    }
}

// A vendor's code tells nothing without that processor's tables, so these go by their names.
static struct measure of_name(const char *name)
{
    g_autofree char *stem = event_name_stem(name);
    struct perf_event_attr generic = {0};
    if (generic_encode(stem, &generic) && generic.type == PERF_TYPE_HARDWARE)
        return of_generic(generic.config);
    static const struct {
        const char *pattern;
        enum quantity quantity;
    } known[] = {
        {"^(cpu_cycles|cpu_clk_unhalted\\.(thread|core)(_p)?)$", QUANTITY_CYCLES},
        {"^(inst_retired(\\.any(_p)?)?|ex_ret_instr|retired_instructions)$", QUANTITY_INSTRUCTIONS},
        // Many events with "miss" in their names count the cycles for which one was outstanding.
        {"^(?!.*(cycle|stall|pend|walk|outstanding|latency|hit)).*(miss(es)?|refill|mis_pred)$",
         QUANTITY_MISSES},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (g_regex_match_simple(known[i].pattern, stem, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return (struct measure){.quantity = known[i].quantity};
    }
    return (struct measure){0};
}

static struct measure of_event(const struct event *event)
{
    uint32_t config = event->attr.config; // the upper half names the kind of core
    if (event->attr.type == PERF_TYPE_HARDWARE)
        return of_generic(config);
    if (event->attr.type == PERF_TYPE_HW_CACHE) {
        bool is_miss = config >> 16 == PERF_COUNT_HW_CACHE_RESULT_MISS;
        return (struct measure){is_miss ? QUANTITY_MISSES : QUANTITY_ACCESSES,
                                .subject = SUBJECT_ONE_CACHE + (config & 0xffff)};
    }
    return event_needs_pmu(&event->attr) ? of_name(event->name) : (struct measure){0};
}

struct measure measure_of(const struct whole_event *event, const struct coverage *coverage)
{
    const struct perf_event_attr *attr = &event->parts.items[0]->attr;
    struct measure measure = of_event(event->parts.items[0]);
    double counted = 0, estimated = 0;
    VEC_FOREACH(part, &event->parts) {
        struct count total = coverage_total(coverage, (*part)->index);
        counted += (double)total.value;
        estimated += (double)count_estimate(&total);
        g_autofree char *core = g_strndup((*part)->name, event_name_core_length((*part)->name));
        // Arm's events are written both with and without their PMU on a CPU of one kind.
        if (g_str_has_prefix(core, "cpu_") || attr->config >> PERF_PMU_TYPE_SHIFT)
            measure.scope += g_str_hash(core);
    }
    measure.scope = measure.scope << 3 | attr->exclude_host << 2 | attr->exclude_user << 1 |
                    attr->exclude_kernel;
    measure.scale = counted ? estimated / counted : 1;
    return measure;
}

enum ratio_kind measure_ratio(const struct measure *numerator, const struct measure *denominator)
{
    enum quantity above = numerator->quantity, below = denominator->quantity;
    if (above == QUANTITY_INSTRUCTIONS && below == QUANTITY_CYCLES)
        return RATIO_PER_CYCLE;
    if (above == QUANTITY_STALLED_CYCLES && below == QUANTITY_CYCLES)
        return RATIO_STALL_RATE;
    if (above == QUANTITY_MISSES && below == QUANTITY_INSTRUCTIONS)
        return RATIO_PER_THOUSAND;
    bool is_one_subject = numerator->subject == denominator->subject;
    return above == QUANTITY_MISSES && below == QUANTITY_ACCESSES && is_one_subject
               ? RATIO_MISS_RATE
               : RATIO_NONE;
}
