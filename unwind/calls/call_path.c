// SPDX-License-Identifier: LGPL-3.0-or-later
// The functions that were certainly passed are those that dominate the goal in the graph of jumps.
#include "call_path.h"

#include "jump_graph.h"

static node_set reach(const struct jump_graph *graph, unsigned start, node_set barred,
                      bool by_calls)
{
    node_set reached = node_bit(start);
    for (node_set waiting = reached; waiting;) {
        const struct jump_node *node = &graph->nodes[__builtin_ctzll(waiting)];
        node_set fresh = (by_calls ? node->successors : node->continuations) & ~reached & ~barred;
        waiting = (waiting & (waiting - 1)) | fresh;
        reached |= fresh;
    }
    return reached;
}

static bool leads_to_goal(const struct jump_graph *graph, unsigned start, node_set barred)
{
    return reach(graph, start, barred, true) & node_bit(GOAL_NODE);
}

// The address of the frame of a function, whose code is in the nodes `body`; or 0. If the way can
// come back to the function, its frame is that of the last visit.
static uint64_t find_frame(const struct jump_graph *graph, unsigned index, node_set body)
{
    const struct jump_node *function = &graph->nodes[index];
    unsigned count = 0;
    uint64_t site = 0;
    for (const struct tail_call *call = graph->calls; call < graph->calls + graph->call_count;
         call++) {
        if (body & node_bit(call->from) && call->to != index &&
            leads_to_goal(graph, call->to, node_bit(index))) {
            site = call->site;
            count++;
        }
    }
    if (count == 1)
        return site;
    return function->is_entered_at_start ? function->routine.start + function->file.bias : 0;
}

// Nodes are numbered as a search by breadth found them, so each dominator follows the last.
static void list_tail_calls(const struct jump_graph *graph, struct call_path *path)
{
    uint64_t outermost_first[MAX_TAIL_CALLS];
    node_set passed = 0;
    for (unsigned index = CALL_NODE + 1; index < graph->node_count && path->count < MAX_TAIL_CALLS;
         index++) {
        if (graph->nodes[index].kind != NODE_FUNCTION || passed & node_bit(index) ||
            leads_to_goal(graph, CALL_NODE, node_bit(index)))
            continue;
        node_set body = reach(graph, index, 0, false);
        if (body & node_bit(GOAL_NODE))
            break;
        passed |= body;
        outermost_first[path->count] = find_frame(graph, index, body);
        path->count += outermost_first[path->count] != 0;
    }
    for (unsigned i = 0; i < path->count; i++)
        path->tail_calls[i] = outermost_first[path->count - 1 - i];
}

void call_path_find(const struct call_query *query, struct code_memos *memos,
                    struct call_path *path)
{
    struct jump_graph graph;
    bool has_all_ways = jump_graph_build(&graph, query, memos);
    bool has_way = leads_to_goal(&graph, CALL_NODE, 0);
    node_set pointers = 0;
    for (unsigned index = 0; index < graph.node_count; index++)
        pointers |= graph.nodes[index].kind == NODE_POINTER ? node_bit(index) : 0;
    *path =
        (struct call_path){.is_possible = has_way || !has_all_ways,
                           .is_shown = reach(&graph, CALL_NODE, pointers, true) & graph.naming_goal,
                           .depends_on_process = graph.depends_on_process};
    if (has_way)
        list_tail_calls(&graph, path);
}

void code_memos_clear(struct code_memos *memos)
{
    memo_clear(&memos->exits);
    memo_clear(&memos->slots);
    memo_clear(&memos->variants);
    memo_clear(&memos->origins);
}
