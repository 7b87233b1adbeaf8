// SPDX-License-Identifier: GPL-3.0-or-later
#include "events/generic.h"

#include <glib.h>
#include <inttypes.h>

struct named_event {
    uint32_t type, config;
    const char *name, *alias;
    const char *description; // NULL for an event that we read but do not record
};

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

static const struct named_event named_events[] = {
    {HARDWARE(CPU_CYCLES), "cycles", "cpu-cycles", "CPU cycles, at the current clock speed"},
    {HARDWARE(INSTRUCTIONS), "instructions", NULL, "instructions that were completed"},
    {HARDWARE(CACHE_REFERENCES), "cache-references", NULL,
     "accesses to the last-level cache on Intel, to L2 on AMD, and to the L1 data cache on Arm"},
    {HARDWARE(CACHE_MISSES), "cache-misses", NULL,
     "misses of the last-level cache on Intel, of L2 on AMD, and of the L1 data cache on Arm"},
    {HARDWARE(BRANCH_INSTRUCTIONS), "branches", "branch-instructions", "branches completed"},
    {HARDWARE(BRANCH_MISSES), "branch-misses", NULL, "branches that were predicted wrongly"},
    {HARDWARE(BUS_CYCLES), "bus-cycles", NULL, "cycles of the bus clock"},
    {HARDWARE(STALLED_CYCLES_FRONTEND), "stalled-cycles-frontend", "idle-cycles-frontend",
     "cycles spent waiting for instructions"},
    {HARDWARE(STALLED_CYCLES_BACKEND), "stalled-cycles-backend", "idle-cycles-backend",
     "cycles spent waiting for data or execution units"},
    {HARDWARE(REF_CPU_CYCLES), "ref-cycles", NULL, "cycles at a fixed rate, whatever the speed"},
    {SOFTWARE(CPU_CLOCK), "cpu-clock", NULL, "nanoseconds on a CPU, by a timer"},
    {SOFTWARE(TASK_CLOCK), "task-clock", NULL, "nanoseconds on a CPU, by the task's own clock"},
    {SOFTWARE(PAGE_FAULTS), "page-faults", "faults", "page faults, mostly first touches of memory"},
    {SOFTWARE(PAGE_FAULTS_MIN), "minor-faults", NULL, "page faults served without I/O"},
    {SOFTWARE(PAGE_FAULTS_MAJ), "major-faults", NULL, "page faults that waited for I/O"},
    {SOFTWARE(CONTEXT_SWITCHES), "context-switches", "cs", "times that a thread left its CPU"},
    {SOFTWARE(CPU_MIGRATIONS), "cpu-migrations", "migrations", "moves of a thread to another CPU"},
    {SOFTWARE(ALIGNMENT_FAULTS), "alignment-faults", NULL,
     "unaligned accesses that the kernel made good"},
    {SOFTWARE(EMULATION_FAULTS), "emulation-faults", NULL, "instructions that the kernel emulated"},
    {SOFTWARE(CGROUP_SWITCHES), "cgroup-switches", NULL, "switches to a task of another cgroup"},
    {SOFTWARE(DUMMY), "dummy", NULL, "nothing; the recording holds only processes and mappings"},
    {SOFTWARE(BPF_OUTPUT), "bpf-output", NULL, NULL},
};

// One part of a name such as LLC-load-misses. The first spelling is the usual one.
struct word {
    const char *spellings[6];
    const char *meaning;
};

static const struct word caches[] = {
    [PERF_COUNT_HW_CACHE_L1D] = {{"L1-dcache", "l1-d", "l1d", "L1-data"}, "the level 1 data cache"},
    [PERF_COUNT_HW_CACHE_L1I] = {{"L1-icache", "l1-i", "l1i", "L1-instruction"},
                                 "the level 1 instruction cache"},
    [PERF_COUNT_HW_CACHE_LL] = {{"LLC", "L2"}, "the last-level cache"},
    [PERF_COUNT_HW_CACHE_DTLB] = {{"dTLB", "d-tlb", "Data-TLB"}, "the data TLB"},
    [PERF_COUNT_HW_CACHE_ITLB] = {{"iTLB", "i-tlb", "Instruction-TLB"}, "the instruction TLB"},
    [PERF_COUNT_HW_CACHE_BPU] = {{"branch", "bpu", "btb", "bpc"}, "the branch predictor"},
    [PERF_COUNT_HW_CACHE_NODE] = {{"node"}, "the memory of the local NUMA node"},
};

static const struct word operations[] = {
    [PERF_COUNT_HW_CACHE_OP_READ] = {{"load", "loads", "read"}, "loads"},
    [PERF_COUNT_HW_CACHE_OP_WRITE] = {{"store", "stores", "write"}, "stores"},
    [PERF_COUNT_HW_CACHE_OP_PREFETCH] = {{"prefetch", "prefetches", "speculative-read",
                                          "speculative-load"},
                                         "prefetches"},
};

static const struct word results[] = {
    [PERF_COUNT_HW_CACHE_RESULT_ACCESS] = {{"refs", "Reference", "ops", "access"}, "reached"},
    [PERF_COUNT_HW_CACHE_RESULT_MISS] = {{"misses", "miss"}, "missed"},
};

// Steps over a word and its hyphen. Returns the word's index, or -1.
static int take_word(const char **text, const struct word *words, int count)
{
    for (int i = 0; i < count; i++) {
        for (const char *const *spelling = words[i].spellings; *spelling; spelling++) {
            size_t length = strlen(*spelling);
            if (g_ascii_strncasecmp(*text, *spelling, length) != 0)
                continue;
            const char *rest = *text + length;
            if (!*rest || (*rest == '-' && rest[1])) {
                *text = *rest ? rest + 1 : rest;
                return i;
            }
        }
    }
    return -1;
}

static bool cache_has_operation(int cache, int operation)
{
    if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
        return operation == PERF_COUNT_HW_CACHE_OP_READ;
    return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

static bool encode_cache(const char *name, struct perf_event_attr *attr)
{
    int cache = take_word(&name, caches, G_N_ELEMENTS(caches));
    int operation = take_word(&name, operations, G_N_ELEMENTS(operations));
    int result = take_word(&name, results, G_N_ELEMENTS(results));
    if (cache < 0 || *name || !cache_has_operation(cache, MAX(operation, 0)))
        return false;
    attr->type = PERF_TYPE_HW_CACHE;
    attr->config = cache | MAX(operation, 0) << 8 | MAX(result, 0) << 16;
    return true;
}

bool generic_encode(const char *name, struct perf_event_attr *attr)
{
    if (g_str_equal(name, OFF_CPU_EVENT_NAME)) {
        name = "context-switches";
        attr->context_switch = true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(named_events); i++) {
        const struct named_event *event = &named_events[i];
        if (event->description &&
            (g_str_equal(name, event->name) || g_strcmp0(name, event->alias) == 0)) {
            attr->type = event->type;
            attr->config = event->config;
            return true;
        }
    }
    return encode_cache(name, attr);
}

// An operation's meaning is also its plural: "LLC-loads", but "LLC-load-misses".
static char *cache_event_name(size_t cache, size_t operation, size_t result)
{
    if (cache >= G_N_ELEMENTS(caches) || operation >= G_N_ELEMENTS(operations) ||
        result >= G_N_ELEMENTS(results))
        return NULL;
    const char *prefix = caches[cache].spellings[0];
    return result == PERF_COUNT_HW_CACHE_RESULT_MISS
               ? g_strconcat(prefix, "-", operations[operation].spellings[0], "-misses", NULL)
               : g_strconcat(prefix, "-", operations[operation].meaning, NULL);
}

static void list_cache(int cache, int operation, event_visitor *visit, void *context)
{
    for (size_t result = 0; result < G_N_ELEMENTS(results); result++) {
        g_autofree char *name = cache_event_name(cache, operation, result);
        g_autofree char *description =
            g_strdup_printf("%s that %s %s", operations[operation].meaning, results[result].meaning,
                            caches[cache].meaning);
        visit(context, name, description);
    }
}

void generic_list(event_visitor *visit, void *context)
{
    for (size_t i = 0; i < G_N_ELEMENTS(named_events); i++) {
        if (named_events[i].description)
            visit(context, named_events[i].name, named_events[i].description);
    }
    visit(context, OFF_CPU_EVENT_NAME, "nanoseconds spent blocked or preempted");
    for (size_t cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
        for (size_t operation = 0; operation < G_N_ELEMENTS(operations); operation++) {
            if (cache_has_operation(cache, operation))
                list_cache(cache, operation, visit, context);
        }
    }
}

static char *generic_name(uint32_t type, uint64_t config)
{
    // On a hybrid CPU, the upper half of a hardware event's config names the PMU.
    if (type != PERF_TYPE_SOFTWARE)
        config = (uint32_t)config;
    if (type == PERF_TYPE_HW_CACHE)
        return cache_event_name(config & 0xff, config >> 8 & 0xff, config >> 16);
    for (size_t i = 0; i < G_N_ELEMENTS(named_events); i++) {
        if (named_events[i].type == type && named_events[i].config == config)
            return g_strdup(named_events[i].name);
    }
    return NULL;
}

char *event_name_from_attr(const struct perf_event_attr *attr)
{
    uint64_t config = attr->config;
    g_autofree char *name = generic_name(attr->type, config);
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
