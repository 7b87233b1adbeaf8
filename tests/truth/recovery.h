// SPDX-License-Identifier: GPL-3.0-or-later
// Checks the tail-call frames of chains, and counts how many of the true ones they had.
#pragma once

#include "shadow.h"

struct recovery_pair {
    char *description; // the cause of a miss, and the places of the call and the jump
    uint64_t steps, recovered, by_function;
};

// Zero is empty.
struct recovery {
    struct idmap ids;
    VEC(struct recovery_pair) pairs;
};

// The frames that a chain gave for one activation, innermost first. Returns how many of them, from
// the first, are tail calls that it made, in that order.
size_t recovery_score(struct recovery *recovery, const struct shadow *shadow,
                      const struct space *space, size_t activation, const uint64_t *frames,
                      size_t count);
void recovery_print(const struct recovery *recovery);
void recovery_clear(struct recovery *recovery);

// The file and the offset in it, with a tab between them.
char *describe_place(const struct space *space, uint64_t address);
