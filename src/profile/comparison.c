// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/comparison.h"

#include "profile/totals.h"

#include <math.h>

// The same work takes more time and cycles when it shares a core, a cache or a host with others.
static const double TIMING_TOLERANCE = 0.25;
static const double COUNTING_TOLERANCE = 0.02;
static const double LARGEST_DRIFT = 1.5;
// Interrupts are charged to whatever runs, so a kernel function may also wander by this part of
// the tolerance, taken of the whole run.
static const double INTERRUPT_SHARE = 0.2;
// The accepted chance that sampling alone makes any function of a comparison stand out.
static const double FALSE_ALARM_RATE = 0.01;

enum {
    DRIFT_FUNCTIONS = 3, // with fewer, a change cannot be told from drift
    DRIFT_SAMPLES = 30,
    TESTABLE = 10, // samples; a function with fewer can never stand out
};

static double usual_tolerance(const char *event)
{
    bool is_repeatable = strstr(event, "faults") || strstr(event, "instructions") ||
                         g_str_has_prefix(event, "syscalls:");
    return is_repeatable ? COUNTING_TOLERANCE : TIMING_TOLERANCE;
}

static double mean_period(struct cost cost)
{
    return cost.samples ? (double)cost.weight / (double)cost.samples : 0;
}

// Samples are lost in bursts, so all of them may have been in any one function.
static double lost_weight(const struct run *run)
{
    return (double)run->profile->lost * mean_period(run_cost(run));
}

enum change comparison_judge(const struct comparison *comparison, struct cost before,
                             struct cost after, bool is_kernel)
{
    double old = (double)before.weight, new = (double)after.weight;
    // Sample counts are Poisson. If nothing changed, both runs estimate the same weight.
    double periods = fmax(mean_period(before), mean_period(run_cost(comparison->runs))) +
                     fmax(mean_period(after),
                          mean_period(run_cost(&comparison->runs[comparison->run_count - 1])));
    double sampling = comparison->sigmas * sqrt((old + new) / 2 * periods);
    double interrupts = is_kernel ? INTERRUPT_SHARE * comparison->tolerance *
                                        (double)run_cost(comparison->runs).weight
                                  : 0;
    double noise = hypot(sampling, interrupts);
    double most_old = old + lost_weight(comparison->runs);
    double most_new = new + lost_weight(&comparison->runs[comparison->run_count - 1]);
    if (new - most_old * fmax(comparison->drift, 1) > hypot(noise, old * comparison->tolerance))
        return CHANGE_GREW;
    if (old - most_new / fmin(comparison->drift, 1) > hypot(noise, new * comparison->tolerance))
        return CHANGE_SHRANK;
    return CHANGE_NOISE;
}

static void add_run(struct comparison *comparison, GHashTable *ids, size_t run)
{
    const struct profile *profile = comparison->runs[run].profile;
    OWNED(totals) *totals =
        totals_new(profile, comparison->runs[run].event, &(struct total_keys){{KEY_SYMBOL}, 1});
    VEC_FOREACH(row, &totals->rows) {
        struct cost cost = comparison->by_total ? (struct cost){row->total, row->samples}
                                                : (struct cost){row->self, row->self_samples};
        if (!cost.samples)
            continue;
        const struct function *function =
            &profile->functions.items[profile->frames.items[row->frame].function];
        const char *name = function->name;
        struct cost *costs = g_hash_table_lookup(ids, name);
        if (!costs) {
            costs = g_new0(struct cost, comparison->run_count);
            g_hash_table_insert(ids, (char *)name, costs);
            vec_push(&comparison->functions,
                     (struct compared_function){name, costs, function->kind == FUNCTION_KERNEL,
                                                CHANGE_NOISE});
        }
        costs[run] = cost;
    }
}

static int compare_ratios(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

// The median change in self weight. Totals would let one change vote once for each caller.
static double estimate_drift(const struct run *runs, size_t run_count)
{
    const struct run ends[] = {runs[0], runs[run_count - 1]};
    OWNED(comparison) *selves = comparison_new(ends, 2, false, 0);
    OWNED_VEC(double) ratios = {0};
    VEC_FOREACH(function, &selves->functions) {
        const struct cost *costs = function->costs;
        if (MIN(costs[0].samples, costs[1].samples) >= DRIFT_SAMPLES && costs[0].weight)
            vec_push(&ratios, (double)costs[1].weight / (double)costs[0].weight);
    }
    if (ratios.count < DRIFT_FUNCTIONS)
        return 1;
    vec_sort(&ratios, compare_ratios);
    // Of two in the middle, the one that explains less away.
    double median = CLAMP(1, ratios.items[(ratios.count - 1) / 2], ratios.items[ratios.count / 2]);
    return CLAMP(median, 1 / LARGEST_DRIFT, LARGEST_DRIFT);
}

static uint64_t size_of_change(const struct compared_function *function, size_t run_count)
{
    uint64_t first = function->costs[0].weight, last = function->costs[run_count - 1].weight;
    return MAX(first, last) - MIN(first, last);
}

static int compare_functions(const void *first, const void *second, void *run_count)
{
    const struct compared_function *left = first, *right = second;
    size_t count = *(size_t *)run_count;
    return COMPARE(!left->change, !right->change)
               ?: COMPARE(size_of_change(right, count), size_of_change(left, count))
               ?: strcmp(left->name, right->name);
}

struct comparison *comparison_new(const struct run *runs, size_t run_count, bool by_total,
                                  double tolerance)
{
    struct comparison *comparison = g_new(struct comparison, 1);
    *comparison = (struct comparison){.runs = runs, .run_count = run_count, .by_total = by_total};
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t run = 0; run < run_count; run++)
        add_run(comparison, ids, run);

    size_t count = comparison->functions.count;
    comparison->tolerance = tolerance < 0 ? usual_tolerance(run_event(runs)->name) : tolerance;
    comparison->drift =
        comparison->tolerance > COUNTING_TOLERANCE ? estimate_drift(runs, run_count) : 1;
    // The more functions are tested, the further the luckiest of them strays.
    double tests = 1;
    VEC_FOREACH(function, &comparison->functions)
        tests += function->costs[0].samples + function->costs[run_count - 1].samples >= TESTABLE;
    comparison->sigmas = sqrt(2 * log(tests / FALSE_ALARM_RATE));
    VEC_FOREACH(function, &comparison->functions)
        function->change = comparison_judge(comparison, function->costs[0],
                                            function->costs[run_count - 1], function->is_kernel);
    if (count)
        qsort_r(comparison->functions.items, count, sizeof *comparison->functions.items,
                compare_functions, &run_count);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    VEC_FOREACH(function, &comparison->functions)
        g_free(function->costs);
    vec_free(&comparison->functions);
    g_free(comparison);
}
