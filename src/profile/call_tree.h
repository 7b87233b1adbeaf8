// SPDX-License-Identifier: GPL-3.0-or-later
// Stacks merged by name, with weights summed towards the root.
#pragma once

#include "profile/profile.h"

// How a name is told apart from an equal one, and drawn.
enum label_kind {
    LABEL_USER = FUNCTION_USER,
    LABEL_KERNEL = FUNCTION_KERNEL,
    LABEL_JIT = FUNCTION_JIT,
    LABEL_INCOMPLETE = FUNCTION_INCOMPLETE,
    LABEL_WAIT = FUNCTION_WAIT,
    LABEL_INLINED,
    LABEL_THREAD,
    LABEL_COUNT,
};

// Strings are borrowed, and compared by address.
struct label {
    const char *name;
    enum label_kind kind;
    uint32_t function;        // the first with this name and file, or NO_ID
    const struct frame *site; // where the call was made, or NULL
    uint32_t file;            // function_file_id(), or 0 to merge equal names
};

struct call_node {
    uint32_t parent; // NO_ID for the root
    uint32_t label;
    uint32_t depth;
    union {
        uint32_t first_child; // until the tree is finished; or 0
        uint32_t end;         // the first node that is not this one or beneath it
    };
    uint64_t self, total;
    uint64_t samples; // that make up the total
};

// Node 0 is the root. Once the tree is finished, each node is followed by those beneath it, so
// that no walk needs recursion.
struct call_tree {
    VEC(struct call_node) nodes;
    VEC(struct label) labels;
    // For tables: by node, a weight for the event and for each beside it. In a tree of callers,
    // `self` is the part of the total that was spent in the root itself.
    VEC(struct row_weight) columns;
    size_t column_count; // or 0
    bool is_callers;
    struct idmap node_ids, label_ids, site_ids, origin_ids;
};

enum tree_order {
    ORDER_BY_NAME,
    ORDER_BY_WEIGHT,
};

enum tree_split {
    SPLIT_THREADS = 1, // stacks stand on the names of their threads
    SPLIT_FILES = 2,   // functions of one name in different files stay apart
    SPLIT_EVENTS = 4,  // the tree has columns
};

struct call_tree *call_tree_new(const char *root_name);
void call_tree_free(struct call_tree *tree);
DEFINE_OWNED(call_tree)

struct label label_of_frame(const struct profile *profile, const struct frame *frame);
// "_[k]" and the like, as in folded text; or "".
const char *label_suffix(enum label_kind kind);

// Both find or add. Sites on one source line count as one.
uint32_t call_tree_label(struct call_tree *tree, struct label label);
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t label);
void call_tree_charge(struct call_tree *tree, uint32_t node, uint64_t weight, uint64_t samples);
// The same for a tree that may have columns. Nodes have the weights of the first.
void call_tree_charge_column(struct call_tree *tree, uint32_t node, uint32_t column,
                             const struct bucket *bucket, bool is_self);
// Sums the totals and renumbers the nodes. Nothing can be added afterwards.
void call_tree_finish(struct call_tree *tree, enum tree_order order);

// `splits` is a set of enum tree_split.
struct call_tree *call_tree_top_down(const struct profile *profile, uint32_t event, unsigned splits,
                                     enum tree_order order);

static inline const struct label *call_tree_label_of(const struct call_tree *tree, uint32_t node)
{
    return &tree->labels.items[tree->nodes.items[node].label];
}

static inline const struct row_weight *call_tree_columns_of(const struct call_tree *tree,
                                                            uint32_t node)
{
    return &tree->columns.items[node * tree->column_count];
}
