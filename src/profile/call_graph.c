// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/call_graph.h"

#include "profile/totals.h"

struct builder {
    const struct profile *profile;
    struct call_graph *graph;
    struct idmap vertex_ids, edge_ids;
    // The bucket that last added to each.
    VEC(const struct bucket *) vertex_marks, edge_marks;
};

static uint32_t find_vertex(struct builder *builder, const struct frame *frame)
{
    const struct function *function = &builder->profile->functions.items[frame->function];
    size_t count = builder->graph->vertices.count;
    uint32_t id = idmap_intern(&builder->vertex_ids, (uintptr_t)function->name,
                               function_file_id(builder->profile, function), count);
    if (id == count) {
        vec_push(&builder->graph->vertices, (struct vertex){function, frame->file, 0, 0, NULL});
        vec_push(&builder->vertex_marks, NULL);
    }
    return id;
}

static struct edge *charge_edge(struct builder *builder, const struct bucket *bucket,
                                const struct frame *site, uint32_t callee)
{
    struct call_graph *graph = builder->graph;
    uint32_t caller = find_vertex(builder, site);
    uint32_t line = site->file == graph->vertices.items[caller].file ? site->line : 0;
    uint32_t id =
        idmap_intern(&builder->edge_ids, (uint64_t)caller << 32 | callee, line, graph->edges.count);
    if (id == graph->edges.count) {
        vec_push(&graph->edges, (struct edge){.caller = caller, .callee = callee, .line = line});
        vec_push(&builder->edge_marks, NULL);
    }
    struct edge *edge = &graph->edges.items[id];
    if (builder->edge_marks.items[id] != bucket) {
        builder->edge_marks.items[id] = bucket;
        edge->weight += bucket->weight;
        edge->samples += bucket->samples;
    }
    return edge;
}

static void add_bucket(struct builder *builder, const struct bucket *bucket)
{
    const struct profile *profile = builder->profile;
    OWNED_VEC(const struct frame *) frames = {0};
    for (uint32_t stack = bucket->stack; stack != NO_ID;
         stack = profile->stacks.items[stack].caller)
        vec_push(&frames, profile_leaf(profile, stack));

    for (size_t i = frames.count; i--;) {
        uint32_t id = find_vertex(builder, frames.items[i]);
        uint64_t entry_weight = builder->vertex_marks.items[id] == bucket ? 0 : bucket->weight;
        builder->vertex_marks.items[id] = bucket;
        builder->graph->vertices.items[id].total += entry_weight;
        if (i + 1 < frames.count)
            charge_edge(builder, bucket, frames.items[i + 1], id)->entry_weight += entry_weight;
        if (i == 0) {
            builder->graph->vertices.items[id].self += bucket->weight;
            charge_edge(builder, bucket, frames.items[0], NO_ID);
        }
    }
}

static int compare_edges(const void *first, const void *second)
{
    const struct edge *left = first, *right = second;
    return COMPARE(left->caller, right->caller)
               ?: COMPARE(left->line, right->line) ?: COMPARE(left->callee, right->callee);
}

static void name_vertices(const struct profile *profile, struct call_graph *graph)
{
    OWNED_IDMAP first_by_name = {0};
    g_autofree bool *is_shared = g_new0(bool, graph->vertices.count);
    for (size_t i = 0; i < graph->vertices.count; i++) {
        uint32_t first =
            idmap_intern(&first_by_name, (uintptr_t)graph->vertices.items[i].function->name, 0, i);
        is_shared[first] = is_shared[i] = first != i;
    }
    for (size_t i = 0; i < graph->vertices.count; i++) {
        const struct function *function = graph->vertices.items[i].function;
        graph->vertices.items[i].name =
            is_shared[i]
                ? g_strdup_printf("%s (%s)", function->name, function_file_name(profile, function))
                : g_strdup(function->name);
    }
}

struct call_graph *call_graph_new(const struct profile *profile, uint32_t event)
{
    struct builder builder = {.profile = profile, .graph = g_new0(struct call_graph, 1)};
    VEC_FOREACH(bucket, &profile->buckets)
        if (bucket->event == event)
            add_bucket(&builder, bucket);
    vec_sort(&builder.graph->edges, compare_edges);
    name_vertices(profile, builder.graph);
    idmap_clear(&builder.vertex_ids);
    idmap_clear(&builder.edge_ids);
    vec_free(&builder.vertex_marks);
    vec_free(&builder.edge_marks);
    return builder.graph;
}

void call_graph_free(struct call_graph *graph)
{
    VEC_FOREACH(vertex, &graph->vertices)
        g_free(vertex->name);
    vec_free(&graph->vertices);
    vec_free(&graph->edges);
    g_free(graph);
}
