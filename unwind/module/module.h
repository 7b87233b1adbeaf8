// SPDX-License-Identifier: LGPL-3.0-or-later
// The inside of a module: one file's code, and room for what is read from it on first need.
// Addresses here are link-time ones.
#pragma once

#include "unwind/arch/arch.h"
#include "unwind/region.h"

#include <pthread.h>
#include <stdatomic.h>

struct text_segment {
    struct code code;
    uint64_t file_offset;
};

// A function, a part that the compiler has split off one, or a section of PLT stubs.
struct routine {
    uint64_t start, end;
};

static inline bool routine_contains(struct routine routine, uint64_t address)
{
    return address >= routine.start && address < routine.end;
}

enum module_part {
    PART_GO,
    PART_EH_FRAME,
    PART_DEBUG_FRAME,
    PART_LINKAGE,
    PART_SYMBOLS,
    PART_EXTENTS,
    PART_POINTERS,
    PART_REFERENCES,
    PART_FINDINGS,
    PART_COUNT,
};

struct unspool_module {
    struct Elf *elf;
    struct unspool_module_options options;
    const struct arch *arch; // NULL if we cannot unwind it
    struct text_segment *segments;
    size_t segment_count;
    uint64_t entry; // 0 unless the kernel can start a process here
    bool has_absolute_addresses;
    uint64_t got; // from which 32-bit code and the large code model count; or 0
    struct region eh_frame_header;

    pthread_mutex_t lock; // held while loading, which is also the only use of libelf
    struct loaded_part {
        atomic_bool is_loaded;
        void *data;
        void (*release)(void *data);
    } parts[PART_COUNT];
};

bool module_address_of_offset(const struct unspool_module *module, uint64_t file_offset,
                              uint64_t *address);
// What the process that has this mapping adds to link-time addresses.
bool module_find_bias(const struct unspool_module *module, const struct unspool_mapping *mapping,
                      uint64_t *bias);
// The executable segment at `address`, or an empty run of code, in which nothing decodes.
const struct code *module_code(const struct unspool_module *module, uint64_t address);

void module_load_part(struct unspool_module *module, enum module_part part,
                      void *(*load)(struct unspool_module *), void (*release)(void *));

// What `load` gave, which is called once and may give NULL. `release` frees it with the module.
static inline const void *module_part(struct unspool_module *module, enum module_part part,
                                      void *(*load)(struct unspool_module *),
                                      void (*release)(void *))
{
    if (!atomic_load_explicit(&module->parts[part].is_loaded, memory_order_acquire))
        module_load_part(module, part, load, release);
    return module->parts[part].data;
}
