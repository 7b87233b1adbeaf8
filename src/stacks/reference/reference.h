// SPDX-License-Identifier: GPL-3.0-or-later
// What the reference engines share: the files, the stack copy, and the verdict on a walk. Neither
// library says whether it reached a root or why it gave up, so that is worked out here.
#pragma once

#include "stacks/engine.h"

#include "base/vec.h"
#include "unwind/cursor.h"

#include <gelf.h>

// A file as an engine's own handle shows it.
struct reference_image {
    struct binary *binary;
    Elf *elf; // NULL if the file cannot be had
    struct cursor bytes;
    VEC(GElf_Phdr) loads;
    uint64_t eh_frame_hdr; // its link-time address, or 0
};

struct reference_placement {
    struct reference_image *image;
    uint64_t bias; // run-time less link-time address
};

struct reference {
    struct modules *modules;
    struct unspool_walker *walker; // only to recognise roots
    VEC(struct reference_image *) images;

    // The walk in progress.
    const struct space *space;
    const struct unspool_sample *sample;
    struct unspool_trace *trace;
    uint64_t sp;
    unsigned word_size;
    uint64_t missed_address;     // of the last read that failed since the last frame, or 0
    enum unspool_stop rejection; // why a frame was not taken, or ROOT
};

// Both libraries cache by run-time address, so an engine keeps a cache for each of a few spaces.
enum {
    REFERENCE_SPACES = 64
};
unsigned reference_space_slot(const struct space *space);

void reference_init(struct reference *reference, struct modules *modules);
void reference_clear(struct reference *reference);

// False if the sample has no stack pointer.
bool reference_begin(struct reference *reference, const struct space *space,
                     const struct unspool_sample *sample, struct unspool_trace *trace);
// The file that is mapped at an address of code.
bool reference_place(struct reference *reference, uint64_t address,
                     struct reference_placement *placement);
// False if the walk must end instead.
bool reference_add_frame(struct reference *reference, uint64_t address, enum unspool_method method);
enum unspool_stop reference_end(struct reference *reference);

static inline bool reference_read_stack(struct reference *reference, uint64_t address,
                                        uint64_t *word)
{
    struct cursor stack = cursor_over(reference->sample->stack, reference->sample->stack_size);
    cursor_take(&stack, address - reference->sp);
    *word = reference->word_size == 8 ? cursor_u64(&stack) : cursor_u32(&stack);
    return !stack.failed;
}
