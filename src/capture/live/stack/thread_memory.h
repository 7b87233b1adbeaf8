// SPDX-License-Identifier: GPL-3.0-or-later
// The memory of a running thread, where stacks can lie: all that is private and writable.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct area {
    uint64_t start, end;
    bool is_one_stack; // the main stack, or what lies above a guard
};

struct thread_memory {
    int32_t pid, tid;
    bool is_refused; // the kernel may log each refusal, so one is enough
    int pagemap_fd;  // or -1
    VEC(struct area) areas;
    uint64_t next_survey; // the earliest time at which to list them again
};

static inline struct thread_memory thread_memory_of(int32_t pid, int32_t tid)
{
    return (struct thread_memory){pid, tid, .pagemap_fd = -1};
}

void thread_memory_clear(struct thread_memory *memory);

// Lists the areas again, unless that was done a moment ago.
void thread_memory_survey(struct thread_memory *memory);
// Empty if the address is in none.
struct area thread_memory_area(struct thread_memory *memory, uint64_t address);
// False unless all could be read. A page that is not resident is faulted in.
bool thread_memory_read(struct thread_memory *memory, uint64_t address, void *bytes, size_t size);

// `meets_hole` says that the page at `end` is not resident.
typedef bool run_visitor(void *context, uint64_t start, uint64_t end, bool meets_hole);

// Visits each run of resident memory in a range. False if a visit is, or if nothing can be told.
bool thread_memory_visit_resident(struct thread_memory *memory, uint64_t start, uint64_t end,
                                  run_visitor *visit, void *context);
// Has the kernel map its page of zeros wherever a range has nothing yet.
void thread_memory_touch(struct thread_memory *memory, uint64_t start, uint64_t end);
