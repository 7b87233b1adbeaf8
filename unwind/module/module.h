// SPDX-License-Identifier: LGPL-3.0-or-later
// The inside of a module. Addresses here are link-time ones.
#pragma once

#include "unwind/tables/cfi/cfi.h"
#include "unwind/tables/go.h"

#include <pthread.h>
#include <stdatomic.h>

struct text_segment {
    struct region code;
    uint64_t file_offset;
};

// What is loaded on first need.
enum module_part {
    PART_EH_FRAME,
    PART_DEBUG_FRAME,
    PART_ANALYSIS,
    PART_GO,
    PART_COUNT,
};

struct unspool_module {
    struct Elf *elf;
    struct unspool_module_options options;
    const struct arch *arch;       // NULL if we cannot unwind it
    struct text_segment *segments; // the executable ones
    size_t segment_count;
    uint64_t entry; // 0 unless the kernel can start a process here
    struct region eh_frame_header;

    pthread_mutex_t lock; // held while loading, which is also the only use of libelf
    atomic_bool is_loaded[PART_COUNT];
    struct cfi_table eh_frame, debug_frame;
    struct analysis *analysis;
    struct go_table go;
};

bool module_address_of_offset(const struct unspool_module *module, uint64_t file_offset,
                              uint64_t *address);
// The executable segment at `address`, or an empty region.
struct region module_code(const struct unspool_module *module, uint64_t address);

// `*table` is the one that holds the FDE.
enum cfi_result module_find_fde(struct unspool_module *module, uint64_t address,
                                const struct cfi_table **table, struct fde *fde);
// NULL except on x86.
const struct analysis *module_analysis(struct unspool_module *module);
const struct go_table *module_go(struct unspool_module *module);
