// SPDX-License-Identifier: LGPL-3.0-or-later
// The ways in which control can pass, by jumps alone, from a call to the goal: the function that is
// running beneath it. The graph may hold ways that are never taken, but it lacks none.
#pragma once

#include "unwind/calls/call_path.h"

enum {
    MAX_NODES = 64, // so that a set of them is one word
    MAX_CALL_EDGES = 256,
    GOAL_NODE = 0,
    CALL_NODE = 1,
};

typedef uint64_t node_set;

static inline node_set node_bit(unsigned node)
{
    return UINT64_C(1) << node;
}

struct jump_node {
    enum {
        NODE_FUNCTION,
        NODE_SLOT,    // of the GOT
        NODE_POINTER, // whose value is not known
        NODE_OTHER,
    } kind;
    struct loaded_module file;
    struct routine routine; // or the slot, as its start
    bool is_entered_at_start;
    node_set successors, continuations; // all, and those that it reaches without a call
};

struct jump_graph {
    unsigned node_count, call_count;
    bool depends_on_process;
    node_set naming_goal; // lead to the goal itself, and not only to what it stands in for
    struct jump_node nodes[MAX_NODES];
    struct tail_call {
        uint8_t from, to;
        uint64_t site; // in the process
    } calls[MAX_CALL_EDGES];
};

// Returns false if the goal can also be reached in ways that leave no trace in the code, such as
// by an exception. A pointer counts as one, so that it can add frames but never refutes a call.
bool jump_graph_build(struct jump_graph *graph, const struct call_query *query,
                      struct code_memos *memos);
