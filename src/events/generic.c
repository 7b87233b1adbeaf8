// SPDX-License-Identifier: GPL-3.0-or-later
#include "events/generic.h"

#include "perfdata/event_names.h"
#include "perfdata/recording.h"

struct named_event {
    uint32_t type, config;
    const char *alias, *description;
};

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

static const struct named_event named_events[] = {
    {HARDWARE(CPU_CYCLES), "cpu-cycles", "CPU cycles, at the current clock speed"},
    {HARDWARE(INSTRUCTIONS), NULL, "instructions that were completed"},
    {HARDWARE(CACHE_REFERENCES), NULL, "accesses that reached a cache, usually the last level"},
    {HARDWARE(CACHE_MISSES), NULL, "accesses that missed a cache, usually the last level"},
    {HARDWARE(BRANCH_INSTRUCTIONS), "branch-instructions", "branches completed"},
    {HARDWARE(BRANCH_MISSES), NULL, "branches that were predicted wrongly"},
    {HARDWARE(BUS_CYCLES), NULL, "cycles of the bus clock"},
    {HARDWARE(STALLED_CYCLES_FRONTEND), "idle-cycles-frontend",
     "cycles spent waiting for instructions"},
    {HARDWARE(STALLED_CYCLES_BACKEND), "idle-cycles-backend",
     "cycles spent waiting for data or execution units"},
    {HARDWARE(REF_CPU_CYCLES), NULL, "cycles at a fixed rate, whatever the speed"},
    {SOFTWARE(CPU_CLOCK), NULL, "nanoseconds on a CPU, by a timer"},
    {SOFTWARE(TASK_CLOCK), NULL, "nanoseconds on a CPU, by the task's own clock"},
    {SOFTWARE(PAGE_FAULTS), "faults", "page faults, mostly first touches of memory"},
    {SOFTWARE(PAGE_FAULTS_MIN), NULL, "page faults served without I/O"},
    {SOFTWARE(PAGE_FAULTS_MAJ), NULL, "page faults that waited for I/O"},
    {SOFTWARE(CONTEXT_SWITCHES), "cs", "times that a thread left its CPU"},
    {SOFTWARE(CPU_MIGRATIONS), "migrations", "moves of a thread to another CPU"},
    {SOFTWARE(ALIGNMENT_FAULTS), NULL, "unaligned accesses that the kernel made good"},
    {SOFTWARE(EMULATION_FAULTS), NULL, "instructions that the kernel emulated"},
    {SOFTWARE(CGROUP_SWITCHES), NULL, "switches to a task of another cgroup"},
    {SOFTWARE(DUMMY), NULL, "nothing; the recording holds only processes and mappings"},
};

// One part of a name such as LLC-load-misses.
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
        g_autofree char *usual = event_generic_name(event->type, event->config);
        if (g_str_equal(name, usual) || g_strcmp0(name, event->alias) == 0) {
            attr->type = event->type;
            attr->config = event->config;
            return true;
        }
    }
    return encode_cache(name, attr);
}

static void list_cache(int cache, int operation, event_visitor *visit, void *context)
{
    for (size_t result = 0; result < G_N_ELEMENTS(results); result++) {
        g_autofree char *name =
            event_generic_name(PERF_TYPE_HW_CACHE, cache | operation << 8 | result << 16);
        g_autofree char *description =
            g_strdup_printf("%s that %s %s", operations[operation].meaning, results[result].meaning,
                            caches[cache].meaning);
        visit(context, name, description);
    }
}

void generic_list(event_visitor *visit, void *context)
{
    for (size_t i = 0; i < G_N_ELEMENTS(named_events); i++) {
        g_autofree char *name = event_generic_name(named_events[i].type, named_events[i].config);
        visit(context, name, named_events[i].description);
    }
    visit(context, OFF_CPU_EVENT_NAME, "nanoseconds spent blocked or preempted");
    for (size_t cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
        for (size_t operation = 0; operation < G_N_ELEMENTS(operations); operation++) {
            if (cache_has_operation(cache, operation))
                list_cache(cache, operation, visit, context);
        }
    }
}
