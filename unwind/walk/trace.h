// SPDX-License-Identifier: LGPL-3.0-or-later
// Where a walk puts its frames: the caller's struct unspool_trace, and any room for stack pointers.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct trace {
    uint64_t *addresses;
    uint8_t *methods;
    size_t capacity, count;
    uint64_t *stack_pointers; // or NULL
};
