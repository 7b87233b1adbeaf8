// SPDX-License-Identifier: GPL-3.0-or-later
// Who called whom, with one vertex for each function name and file.
#pragma once

#include "profile/profile.h"

struct vertex {
    const struct function *function;
    const char *file; // the source file of the first frame that was seen, or NULL
    uint64_t self, total;
    char *name; // "work (libx.so)" if another file has a function of that name
};

struct edge {
    uint32_t caller;
    uint32_t callee;          // NO_ID for weight in the caller itself
    uint32_t line;            // in the caller's file, or 0
    uint64_t weight, samples; // each sample counts once
    uint64_t entry_weight;    // without calls to a function that was already running
};

struct call_graph {
    VEC(struct vertex) vertices;
    VEC(struct edge) edges; // ordered by caller
};

// If the profile has lines, each line has its own edges.
struct call_graph *call_graph_new(const struct profile *profile, uint32_t event);
void call_graph_free(struct call_graph *graph);
DEFINE_OWNED(call_graph)
