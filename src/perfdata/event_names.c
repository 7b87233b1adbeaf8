// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/event_names.h"

#include <glib.h>
#include <inttypes.h>

#define PICK(names, index) ((index) < G_N_ELEMENTS(names) ? (names)[index] : NULL)

static char *cache_event_name(uint64_t config)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const accesses[] = {"loads", "stores", "prefetches"};
    static const char *const misses[] = {"load-misses", "store-misses", "prefetch-misses"};
    const char *cache = PICK(caches, config & 0xff);
    uint64_t operation = config >> 8 & 0xff, result = config >> 16;
    const char *what = result ? PICK(misses, operation) : PICK(accesses, operation);
    return cache && what && result <= 1 ? g_strconcat(cache, "-", what, NULL) : NULL;
}

char *event_generic_name(uint32_t type, uint64_t config)
{
    static const char *const hardware[] = {
        "cycles",
        "instructions",
        "cache-references",
        "cache-misses",
        "branches",
        "branch-misses",
        "bus-cycles",
        "stalled-cycles-frontend",
        "stalled-cycles-backend",
        "ref-cycles",
    };
    static const char *const software[] = {
        "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
        "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
        "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches",
    };
    // On a hybrid CPU, the upper half of a hardware event's config names the PMU.
    switch (type) {
    case PERF_TYPE_HARDWARE:
        return g_strdup(PICK(hardware, (uint32_t)config));
    case PERF_TYPE_HW_CACHE:
        return cache_event_name((uint32_t)config);
    case PERF_TYPE_SOFTWARE:
        return g_strdup(PICK(software, config));
    default:
        return NULL;
    }
}

char *event_name_from_attr(const struct perf_event_attr *attr)
{
    uint64_t config = attr->config;
    g_autofree char *name = event_generic_name(attr->type, config);
    if (!name && attr->type == PERF_TYPE_RAW)
        name = g_strdup_printf("r%" PRIx64, config);
    else if (!name)
        name = g_strdup_printf("type%u/config=%#" PRIx64 "/", attr->type, config);

    gboolean by_mode = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    gboolean by_host = attr->exclude_host || attr->exclude_guest;
    g_autofree char *modifiers = g_strdup_printf(
        "%s%s%s%.*s%s%s", by_mode && !attr->exclude_kernel ? "k" : "",
        by_mode && !attr->exclude_user ? "u" : "", by_mode && !attr->exclude_hv ? "h" : "",
        (int)attr->precise_ip, "ppp", by_host && !attr->exclude_host ? "H" : "",
        by_host && !attr->exclude_guest ? "G" : "");
    return g_strconcat(name, *modifiers ? ":" : "", modifiers, NULL);
}
