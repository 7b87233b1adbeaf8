// SPDX-License-Identifier: GPL-3.0-or-later
#include "events/processor.h"

#include "events/pmu.h"

// perf's threshold, in cycles. The kernel's own, 3, lets in every hit in the L1 cache.
#define SLOW_LOADS "mem-loads,ldlat=30"
#define IBS "ibs_op"

static char *find_load_sampler(void)
{
    g_auto(GStrv) cores = pmu_cores();
    for (char **core = cores; *core; core++) {
        if (pmu_has(*core, "events", "mem-loads"))
            return g_strdup(*core);
    }
    return NULL;
}

static bool ibs_filters_misses(void)
{
    return pmu_has(IBS, "format", "l3missonly");
}

static struct error *refuse_mem(void)
{
    g_auto(GStrv) cores = pmu_cores();
    return error_new(
        "it takes Intel's mem-loads or AMD's IBS, and this %s; %s-d -e page-faults "
        "shows which data is touched first",
        *cores ? "CPU offers neither" : "machine has no hardware counters (PMU)",
        processor_describe("cache-misses") ? "-e cache-misses shows which code misses, and " : "");
}

struct error *processor_encode_mem(const char *core, const char *own_terms, struct event_spec *spec)
{
    const char *pmu = core ?: "cpu",
               *terms = strstr(own_terms, "ldlat=") ? "mem-loads" : SLOW_LOADS;
    if (!pmu_has(pmu, "events", "mem-loads")) {
        if (!pmu_exists(IBS))
            return refuse_mem();
        pmu = IBS;
        terms = ibs_filters_misses() && !strstr(own_terms, "l3missonly") ? "l3missonly=1" : "";
    }
    // The highest level needs a counter that the load latency event cannot use.
    spec->attr.precise_ip = 2;
    spec->stands_for =
        g_strdup_printf("%s/%s%s%s/", pmu, terms, *terms && *own_terms ? "," : "", own_terms);
    pmu_bind(pmu, spec);
    return pmu_apply_terms(pmu, terms, spec);
}

static const char *describe_mem(void)
{
    g_autofree char *sampler = find_load_sampler();
    if (sampler)
        return "slow loads, with their data address, latency and cache level";
    if (!pmu_exists(IBS))
        return NULL;
    return ibs_filters_misses()
               ? "loads and stores that missed the L3 cache, with their data address and latency"
               : "operations of every kind, with the data address and cache level of loads and "
                 "stores";
}

// The kernel's choice for the generic events shows in the PMU's aliases.
static const struct cache_events {
    const char *alias, *encoding;
    const char *references, *misses;
} cache_events[] = {
    {"cache-misses", "event=0x2e,umask=0x41", "requests that reached the last-level cache",
     "requests that missed the last-level cache"},
    {"cache-misses", "event=0x64,umask=0x09", "requests that reached the L2 cache",
     "requests that missed the L2 cache; many then hit in L3"},
    {"cache-misses", "event=0x7e,umask=0x07", "requests that reached the L2 cache",
     "requests that missed the L2 cache"},
    {"l1d_cache_refill", "event=0x0003", "accesses to the L1 data cache",
     "refills of the L1 data cache; many come from L2 or L3"},
};

const char *processor_describe(const char *event)
{
    if (g_str_equal(event, MEM_EVENT_NAME))
        return describe_mem();
    bool is_misses = g_str_equal(event, "cache-misses");
    if (!is_misses && !g_str_equal(event, "cache-references"))
        return NULL;
    g_auto(GStrv) cores = pmu_cores();
    for (size_t i = 0; i < G_N_ELEMENTS(cache_events); i++) {
        g_autofree char *encoding = pmu_read(*cores, "events", cache_events[i].alias);
        if (g_strcmp0(encoding, cache_events[i].encoding) == 0)
            return is_misses ? cache_events[i].misses : cache_events[i].references;
    }
    return NULL;
}

// The event and the unit mask, or 0 if the PMU has no such alias.
static uint16_t code_of(const char *pmu, const char *alias)
{
    struct event_spec spec = {0};
    if (pmu_has(pmu, "events", alias))
        error_free(pmu_apply_terms(pmu, alias, &spec));
    return spec.attr.config;
}

uint64_t processor_load_helper(const struct event_spec *spec)
{
    const char *pmu = spec->pmu ?: "cpu";
    bool is_load_latency = spec->attr.type == pmu_type(pmu) &&
                           (uint16_t)spec->attr.config == code_of(pmu, "mem-loads");
    return is_load_latency ? code_of(pmu, "mem-loads-aux") : 0;
}

bool processor_ignores_precision(void)
{
    g_auto(GStrv) cores = pmu_cores();
    return *cores && (g_str_has_prefix(*cores, "armv") || g_str_has_prefix(*cores, "apple_"));
}
