// SPDX-License-Identifier: GPL-3.0-or-later
// Reads what a plan asks for, from a thread that stands still, into notes.
#pragma once

#include "capture/live/stack/read_plan.h"

struct plan_reading {
    const struct read_plan *plan;
    struct thread_memory *memory;
    const struct sample *sample;
    // The rest is private.
    uint64_t sp, copy_end, end; // on the sampled stack
    uint64_t compared_end;
    GByteArray *notes;
};

// False if the kernel's copy has all that the plan asks for.
bool plan_reading_prepare(struct plan_reading *reading);
// False if the memory could not be read.
bool plan_reading_run(struct plan_reading *reading, GByteArray *notes);
// Whether the thread's stack still equals the kernel's copy. `scratch` has room for that.
bool plan_reading_confirm(const struct plan_reading *reading, uint8_t *scratch);
