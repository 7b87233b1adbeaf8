// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/callers.h"

static struct call_tree *new_tree(const struct profile *profile, const struct callers_query *query)
{
    struct call_tree *tree = call_tree_new(query->name);
    tree->column_count = profile->shown.count;
    for (size_t i = profile->functions.count; i--;)
        if (query->matches[i])
            tree->labels.items[0].function = i;
    return tree;
}

static uint32_t add_call(struct call_tree *tree, uint32_t parent, struct label label,
                         const struct frame *site)
{
    label.site = site;
    return call_tree_child(tree, parent, call_tree_label(tree, label));
}

// Adds the frames above a stack's leaf, and returns the outermost.
static uint32_t climb(struct call_tree *tree, const struct profile *profile, uint32_t stack,
                      const struct callers_query *query)
{
    uint32_t node = 0, callee = profile_leaf(profile, stack)->function;
    while ((stack = profile->stacks.items[stack].caller) != NO_ID) {
        const struct frame *frame = profile_leaf(profile, stack);
        if (frame->function != callee)
            node =
                add_call(tree, node, label_of_frame(profile, frame), query->by_site ? frame : NULL);
        callee = frame->function;
    }
    return node;
}

struct call_tree *callers_of(const struct profile *profile, uint32_t event,
                             const struct callers_query *query)
{
    struct call_tree *tree = new_tree(profile, query);
    tree->is_callers = true;
    g_autofree uint32_t *calls = profile_innermost_calls(profile, query->matches);
    // Where the callers of each call end in the tree.
    g_autofree uint32_t *nodes = g_new0(uint32_t, profile->stacks.count);
    VEC_FOREACH(bucket, &profile->buckets) {
        uint32_t call = calls[bucket->stack];
        uint32_t column = profile_column(profile, event, bucket->event);
        if (column == NO_ID || call == NO_ID)
            continue;
        if (!nodes[call])
            nodes[call] = climb(tree, profile, call, query);
        call_tree_charge_column(tree, nodes[call], column, bucket, call == bucket->stack);
    }
    call_tree_finish(tree, ORDER_BY_WEIGHT);
    return tree;
}

struct call_tree *callees_of(const struct profile *profile, uint32_t event,
                             const struct callers_query *query)
{
    struct call_tree *tree = new_tree(profile, query);
    g_autofree uint8_t *uses = profile_stack_uses(profile, event);
    g_autofree uint32_t *nodes = g_new(uint32_t, profile->stacks.count);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct frame *frame = profile_leaf(profile, i);
        uint32_t caller = profile->stacks.items[i].caller;
        if (query->matches[frame->function])
            nodes[i] = 0;
        else if (caller == NO_ID || nodes[caller] == NO_ID || uses[i] == USED_BY_OTHERS)
            nodes[i] = NO_ID;
        else if (profile_leaf(profile, caller)->function == frame->function)
            nodes[i] = nodes[caller];
        else
            nodes[i] = add_call(tree, nodes[caller], label_of_frame(profile, frame),
                                query->by_site ? profile_leaf(profile, caller) : NULL);
    }
    VEC_FOREACH(bucket, &profile->buckets) {
        uint32_t column = profile_column(profile, event, bucket->event);
        if (column != NO_ID && nodes[bucket->stack] != NO_ID)
            call_tree_charge_column(tree, nodes[bucket->stack], column, bucket, true);
    }
    call_tree_finish(tree, ORDER_BY_WEIGHT);
    return tree;
}
