// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/memory_access.h"

// A level is one of the kernel's PERF_MEM_LVLNUM_* numbers, with these flags.
enum {
    NUMBER_MASK = 15,
    IS_REMOTE = 16,
    IS_MISS = 32,
};

// Some are newer than our headers may be.
enum {
    UNCACHED = 8,
    IO = 10,
};

static const char *const names[NUMBER_MASK + 1] = {
    [PERF_MEM_LVLNUM_L1] = "L1",
    [PERF_MEM_LVLNUM_L2] = "L2",
    [PERF_MEM_LVLNUM_L3] = "L3",
    [PERF_MEM_LVLNUM_L4] = "L4",
    [5] = "L2 miss buffer",
    [6] = "memory-side cache",
    [7] = "L0",
    [UNCACHED] = "uncached",
    [9] = "CXL",
    [IO] = "I/O",
    [PERF_MEM_LVLNUM_ANY_CACHE] = "cache",
    [PERF_MEM_LVLNUM_LFB] = "fill buffer",
    [PERF_MEM_LVLNUM_RAM] = "RAM",
    [PERF_MEM_LVLNUM_PMEM] = "persistent memory",
};

// Older kernels have only a bit for each level, and so do some drivers of newer ones.
static uint8_t level_of_bits(unsigned bits)
{
    static const struct {
        uint16_t bits;
        uint8_t level;
    } levels[] = {
        {PERF_MEM_LVL_L1, PERF_MEM_LVLNUM_L1},
        {PERF_MEM_LVL_LFB, PERF_MEM_LVLNUM_LFB},
        {PERF_MEM_LVL_L2, PERF_MEM_LVLNUM_L2},
        {PERF_MEM_LVL_L3, PERF_MEM_LVLNUM_L3},
        {PERF_MEM_LVL_LOC_RAM, PERF_MEM_LVLNUM_RAM},
        {PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, PERF_MEM_LVLNUM_RAM | IS_REMOTE},
        {PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, PERF_MEM_LVLNUM_ANY_CACHE | IS_REMOTE},
        {PERF_MEM_LVL_IO, IO},
        {PERF_MEM_LVL_UNC, UNCACHED},
    };
    // With several bits, the processor did not say which of those levels it was.
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) {
        if (bits & levels[i].bits)
            return bits & ~levels[i].bits ? PERF_MEM_LVLNUM_ANY_CACHE : levels[i].level;
    }
    return 0;
}

static uint8_t level_of(union perf_mem_data_src source)
{
    unsigned outcome = source.mem_lvl & (PERF_MEM_LVL_NA | PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS);
    uint8_t level =
        names[source.mem_lvl_num] ? source.mem_lvl_num : level_of_bits(source.mem_lvl & ~outcome);
    if (!level)
        return 0;
    return level | (source.mem_remote ? IS_REMOTE : 0) |
           (outcome & PERF_MEM_LVL_MISS ? IS_MISS : 0);
}

struct memory_access sample_memory_access(const struct record *record, const struct sample *sample)
{
    uint64_t type = record->event->attr.sample_type;
    struct cursor fields = cursor_over(record->bytes, record->size);
    cursor_take(&fields, sample->after_stack_offset);
    struct memory_access access = {0};
    // The upper half of a weight's struct holds other latencies.
    if (type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT))
        access.latency = (uint32_t)cursor_u64(&fields);
    if (type & PERF_SAMPLE_DATA_SRC)
        access.level = level_of((union perf_mem_data_src){.val = cursor_u64(&fields)});
    return access;
}

char *memory_level_name(uint8_t level)
{
    const char *name = names[level & NUMBER_MASK];
    return name ? g_strconcat(level & IS_REMOTE ? "remote " : "", name,
                              level & IS_MISS ? " miss" : "", NULL)
                : NULL;
}
