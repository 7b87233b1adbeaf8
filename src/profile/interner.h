// SPDX-License-Identifier: GPL-3.0-or-later
// Gives each distinct chain one number, before anything has a name.
#pragma once

#include "profile/profile.h"
#include "stacks/pipeline.h"
#include "symbols/symbols.h"

// What a node stands for, if not for code.
enum marker {
    MARKER_INCOMPLETE = 0, // plus the stop reason
    MARKER_BLOCKED = UNSPOOL_STOP_COUNT,
    MARKER_PREEMPTED,
};

// Nodes form a tree, as a profile's stacks do.
struct node {
    uint32_t caller;       // or NO_ID
    uint32_t place;        // or NO_ID
    uint32_t first_callee; // or 0
    uint8_t detail;        // enum unspool_method, or without a place, enum marker
};

struct shortcut;

// Start with `symbols` set and the rest zero.
struct interner {
    struct symbols *symbols;
    VEC(struct node) nodes;
    struct idmap node_index;
    struct shortcut *shortcuts;
    size_t shortcut_count; // a power of two
};

void interner_prefetch(const struct interner *interner, const struct unwound *unwound);
// Returns the innermost node.
uint32_t interner_add_chain(struct interner *interner, const struct unwound *unwound);
uint32_t interner_add_marker(struct interner *interner, uint32_t caller, enum marker marker);
// Frees what only adding needs.
void interner_finish(struct interner *interner);
void interner_clear(struct interner *interner);
