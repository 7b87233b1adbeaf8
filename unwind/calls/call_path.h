// SPDX-License-Identifier: LGPL-3.0-or-later
// A function that ends by jumping to another leaves no return address. But the call before a return
// address says which function was entered, and the code says how that can lead to the one that is
// running now.
#pragma once

#include "unwind/calls/exits.h"

// A file as one process has loaded it.
struct loaded_module {
    struct unspool_module *module; // or NULL
    uint64_t bias;                 // what the process adds to a link-time address
};

struct call_query {
    struct loaded_module caller, callee;
    struct branch call;      // in the caller's file
    uint64_t callee_address; // a link-time address
    // Steps through the files of the process that may export `name`. `*position` starts at 0.
    // One that cannot be read has no module. Without this, an import can lead anywhere.
    bool (*next_exporter)(const void *context, const char *name, uint64_t *position,
                          struct loaded_module *found);
    const void *context;
};

enum {
    MAX_TAIL_CALLS = 10
};

struct call_path {
    bool is_possible;        // false only if the code rules it out
    bool is_shown;           // the code names every step of some way
    bool depends_on_process; // on which other files it has loaded
    uint8_t count;
    // The functions that every possible way passes through, innermost first, by their addresses in
    // the process: the last byte of the jump, or the function's first if it has several that fit.
    uint64_t tail_calls[MAX_TAIL_CALLS];
};

static inline size_t call_path_size(const struct call_path *path)
{
    return offsetof(struct call_path, tail_calls) + path->count * sizeof *path->tail_calls;
}

// What has been read of files, for later queries. A zeroed one is empty.
struct code_memos {
    struct memo exits, slots, variants, origins;
};

void call_path_find(const struct call_query *query, struct code_memos *memos,
                    struct call_path *path);
void code_memos_clear(struct code_memos *memos);
