// SPDX-License-Identifier: LGPL-3.0-or-later
// Where a walk puts its frames: the caller's struct unspool_trace, and any room for stack pointers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct trace {
    uint64_t *addresses;
    uint8_t *methods;
    size_t capacity, count;
    uint64_t *stack_pointers; // or NULL
    struct reach *reach;      // or NULL
    bool wants_tail_calls;
};

static inline void trace_set(struct trace *trace, size_t index, uint64_t address, uint8_t method,
                             uint64_t sp)
{
    if (trace->stack_pointers)
        trace->stack_pointers[index] = sp;
    trace->addresses[index] = address;
    trace->methods[index] = method;
}

// Puts in a frame whose stack pointer is not known. False if there is no room.
static inline bool trace_insert(struct trace *trace, size_t index, uint64_t address, uint8_t method)
{
    if (trace->count == trace->capacity)
        return false;
    size_t moved = trace->count++ - index;
    memmove(trace->addresses + index + 1, trace->addresses + index, moved * sizeof(uint64_t));
    memmove(trace->methods + index + 1, trace->methods + index, moved);
    if (trace->stack_pointers)
        memmove(trace->stack_pointers + index + 1, trace->stack_pointers + index,
                moved * sizeof(uint64_t));
    trace_set(trace, index, address, method, 0);
    return true;
}

static inline void trace_remove(struct trace *trace, size_t index, size_t count)
{
    trace->count -= count;
    size_t moved = trace->count - index;
    memmove(trace->addresses + index, trace->addresses + index + count, moved * sizeof(uint64_t));
    memmove(trace->methods + index, trace->methods + index + count, moved);
    if (trace->stack_pointers)
        memmove(trace->stack_pointers + index, trace->stack_pointers + index + count,
                moved * sizeof(uint64_t));
}
