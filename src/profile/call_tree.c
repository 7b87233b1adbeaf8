// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/call_tree.h"

struct call_tree *call_tree_new(const char *root_name)
{
    struct call_tree *tree = g_new0(struct call_tree, 1);
    vec_push(&tree->labels, (struct label){root_name, LABEL_THREAD, NO_ID, NULL, 0});
    vec_push(&tree->nodes, (struct call_node){.parent = NO_ID});
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    vec_free(&tree->nodes);
    vec_free(&tree->labels);
    vec_free(&tree->columns);
    idmap_clear(&tree->node_ids);
    idmap_clear(&tree->label_ids);
    idmap_clear(&tree->site_ids);
    idmap_clear(&tree->origin_ids);
    g_free(tree);
}

struct label label_of_frame(const struct profile *profile, const struct frame *frame)
{
    const struct function *function = &profile->functions.items[frame->function];
    enum label_kind kind = frame->is_inlined ? LABEL_INLINED : (enum label_kind)function->kind;
    return (struct label){function->name, kind, frame->function, NULL,
                          function_file_id(profile, function)};
}

const char *label_suffix(enum label_kind kind)
{
    static const char *const suffixes[LABEL_COUNT] = {
        [LABEL_KERNEL] = "_[k]", [LABEL_JIT] = "_[j]", [LABEL_INLINED] = "_[i]"};
    return suffixes[kind] ?: "";
}

static uint32_t intern_number(struct idmap *map, uint64_t key, uint32_t subkey)
{
    return idmap_intern(map, key, subkey, map->count);
}

uint32_t call_tree_label(struct call_tree *tree, struct label label)
{
    // A site is too large for one key, so its parts are numbered one after another.
    uint64_t origin = label.file;
    if (label.site) {
        const struct frame *site = label.site;
        uint64_t place = site->line ? site->line : site->function_offset;
        uint32_t file = intern_number(&tree->site_ids, site->line ? (uintptr_t)site->file : 0,
                                      NO_ID - site->is_tail_call);
        origin |= (uint64_t)(1 + intern_number(&tree->site_ids, place, file)) << 32;
    }
    uint32_t variant = label.kind + LABEL_COUNT * intern_number(&tree->origin_ids, origin, 0);
    uint32_t id =
        idmap_intern(&tree->label_ids, (uintptr_t)label.name, variant, tree->labels.count);
    if (id == tree->labels.count)
        vec_push(&tree->labels, label);
    return id;
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
    // Most nodes have one child, which then needs no place in the table.
    uint32_t *first = &tree->nodes.items[parent].first_child;
    *first = *first ?: tree->nodes.count;
    uint32_t id = *first == tree->nodes.count || tree->nodes.items[*first].label == label
                      ? *first
                      : idmap_intern(&tree->node_ids, label, parent, tree->nodes.count);
    if (id == tree->nodes.count)
        vec_push(&tree->nodes, (struct call_node){.parent = parent, .label = label});
    return id;
}

void call_tree_charge(struct call_tree *tree, uint32_t node, uint64_t weight, uint64_t samples)
{
    tree->nodes.items[node].self += weight;
    tree->nodes.items[node].total += weight;
    tree->nodes.items[node].samples += samples;
}

void call_tree_charge_column(struct call_tree *tree, uint32_t node, uint32_t column,
                             const struct bucket *bucket, bool is_self)
{
    if (!column)
        call_tree_charge(tree, node, bucket->weight, bucket->samples);
    if (!tree->column_count)
        return;
    vec_extend_to(&tree->columns, (node + 1) * tree->column_count);
    row_weight_add(&tree->columns.items[node * tree->column_count + column], bucket, is_self);
}

static int compare_names(const void *left_id, const void *right_id, void *tree)
{
    const struct label *left = call_tree_label_of(tree, *(const uint32_t *)left_id);
    const struct label *right = call_tree_label_of(tree, *(const uint32_t *)right_id);
    return strcmp(left->name, right->name) ?: COMPARE(left->kind, right->kind) ?: COMPARE(left, right);
}

static int compare_weights(const void *left_id, const void *right_id, void *tree)
{
    const struct call_node *nodes = ((struct call_tree *)tree)->nodes.items;
    return COMPARE(nodes[*(const uint32_t *)right_id].total,
                   nodes[*(const uint32_t *)left_id].total)
               ?: compare_names(left_id, right_id, tree);
}

struct links {
    uint32_t first_child, next_sibling; // 0 for none
    uint32_t descendants, position;
};

static void finish_columns(struct call_tree *tree, const struct links *links)
{
    size_t width = tree->column_count, size = tree->nodes.count * width;
    vec_extend_to(&tree->columns, size);
    struct row_weight *ordered = g_new(struct row_weight, size);
    for (size_t i = size; i-- > 0;) {
        size_t node = i / width, column = i % width;
        const struct row_weight *own = &tree->columns.items[i];
        ordered[links[node].position * width + column] = *own;
        if (!node)
            continue;
        struct row_weight *parent =
            &tree->columns.items[tree->nodes.items[node].parent * width + column];
        parent->total += own->total;
        parent->samples += own->samples;
        parent->self += tree->is_callers ? own->self : 0;
        parent->self_samples += tree->is_callers ? own->self_samples : 0;
    }
    g_free(tree->columns.items);
    tree->columns.items = ordered;
    tree->columns.capacity = size;
}

void call_tree_finish(struct call_tree *tree, enum tree_order order)
{
    idmap_clear(&tree->node_ids);
    struct call_node *nodes = tree->nodes.items;
    size_t count = tree->nodes.count;
    g_autofree struct links *links = g_new0(struct links, count);
    for (size_t i = count; i-- > 1;) {
        uint32_t parent = nodes[i].parent;
        nodes[parent].total += nodes[i].total;
        nodes[parent].samples += nodes[i].samples;
        links[parent].descendants += 1 + links[i].descendants;
        links[i].next_sibling = links[parent].first_child;
        links[parent].first_child = i;
    }

    struct call_node *ordered = g_new0(struct call_node, count);
    OWNED_VEC(uint32_t) children = {0};
    for (size_t i = 0; i < count; i++) {
        struct call_node node = nodes[i];
        if (i) {
            node.parent = links[node.parent].position;
            node.depth = ordered[node.parent].depth + 1;
        }
        uint32_t next = links[i].position + 1;
        node.end = next + links[i].descendants;
        ordered[links[i].position] = node;

        children.count = 0;
        for (uint32_t child = links[i].first_child; child; child = links[child].next_sibling)
            vec_push(&children, child);
        if (children.count > 1)
            qsort_r(children.items, children.count, sizeof *children.items,
                    order == ORDER_BY_NAME ? compare_names : compare_weights, tree);
        VEC_FOREACH(child, &children) {
            links[*child].position = next;
            next += 1 + links[*child].descendants;
        }
    }
    if (tree->column_count)
        finish_columns(tree, links);
    g_free(nodes);
    tree->nodes.items = ordered;
    tree->nodes.capacity = count;
}

struct call_tree *call_tree_top_down(const struct profile *profile, uint32_t event, unsigned splits,
                                     enum tree_order order)
{
    struct call_tree *tree = call_tree_new("all");
    tree->column_count = splits & SPLIT_EVENTS ? profile->shown.count : 0;
    // Where each stack went last time, and beneath which thread. Node 0 is nowhere yet.
    struct visit {
        uint32_t base, node;
    };
    g_autofree struct visit *visits = g_new0(struct visit, profile->stacks.count);
    g_autofree uint32_t *labels = g_new0(uint32_t, profile->frames.count);
    OWNED_VEC(uint32_t) unseen = {0};
    VEC_FOREACH(bucket, &profile->buckets) {
        uint32_t column = profile_column(profile, event, bucket->event);
        if (column == NO_ID)
            continue;
        struct label thread = {profile->threads.items[bucket->thread].comm, LABEL_THREAD, NO_ID,
                               NULL, 0};
        uint32_t base = (splits & SPLIT_THREADS) && thread.name
                            ? call_tree_child(tree, 0, call_tree_label(tree, thread))
                            : 0;
        uint32_t stack = bucket->stack;
        for (; stack != NO_ID && !(visits[stack].node && visits[stack].base == base);
             stack = profile->stacks.items[stack].caller)
            vec_push(&unseen, stack);
        uint32_t node = stack == NO_ID ? base : visits[stack].node;
        while (unseen.count) {
            stack = unseen.items[--unseen.count];
            uint32_t *label = &labels[profile->stacks.items[stack].frame];
            if (!*label) {
                struct label fresh = label_of_frame(profile, profile_leaf(profile, stack));
                if (!(splits & SPLIT_FILES))
                    fresh.file = 0;
                *label = call_tree_label(tree, fresh);
            }
            node = call_tree_child(tree, node, *label);
            visits[stack] = (struct visit){base, node};
        }
        call_tree_charge_column(tree, node, column, bucket, true);
    }
    call_tree_finish(tree, order);
    return tree;
}
