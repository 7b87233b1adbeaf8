// SPDX-License-Identifier: GPL-3.0-or-later
// A Graphviz call graph of the functions that matter.
#include "profile/call_graph.h"
#include "views/colours.h"
#include "views/export/export.h"
#include "views/markup.h"
#include "views/summary.h"

#include <inttypes.h>
#include <math.h>

// Layout takes minutes, and helps nobody, with many more than this.
enum {
    MOST_VERTICES = 120,
    LONGEST_NAME = 100,
};
static const double SMALLEST_VERTEX = 0.5, SMALLEST_EDGE = 0.1; // per cent

static void print_escaped(const char *text, FILE *stream)
{
    g_autofree char *shortened = text_shorten(text, LONGEST_NAME);
    for (const char *at = shortened; *at; at++) {
        if (*at == '"' || *at == '\\')
            fputc('\\', stream);
        fputc(*at, stream);
        if (*at == '&')
            fputs("amp;", stream);
    }
}

// Self weight counts twice, so that a long chain of callers cannot crowd out where the time goes.
static int compare_vertices(const void *first, const void *second)
{
    const struct vertex *left = *(struct vertex *const *)first;
    const struct vertex *right = *(struct vertex *const *)second;
    return COMPARE(right->total + right->self, left->total + left->self) ?: COMPARE(left, right);
}

static void print_vertex(const struct vertex *vertex, size_t id, uint64_t whole, FILE *stream)
{
    double self = percent(vertex->self, whole), total = percent(vertex->total, whole);
    fprintf(stream, "  n%zu [label=\"", id);
    print_escaped(vertex->name, stream);
    fprintf(stream,
            "\\n%.1f%% self, %.1f%% total\", tooltip=\"self %" PRIu64 ", total %" PRIu64
            "\", fontsize=%.0f, fillcolor=\"#%06x\"];\n",
            self, total, vertex->self, vertex->total, 11 + 1.5 * sqrt(self),
            colour_mix(0xfdfcfa, colour_of_kind((enum label_kind)vertex->function->kind),
                       sqrt(MIN(total / 100, 1))));
}

void export_dot(const struct profile *profile, uint32_t event, FILE *stream)
{
    OWNED(call_graph) *graph = call_graph_new(profile, event);
    uint64_t whole = profile->events.items[event].weight;
    OWNED_VEC(struct vertex *) chosen = {0};
    VEC_FOREACH(vertex, &graph->vertices)
        if (percent(vertex->total, whole) >= SMALLEST_VERTEX)
            vec_push(&chosen, vertex);
    vec_sort(&chosen, compare_vertices);
    chosen.count = MIN(chosen.count, MOST_VERTICES);

    g_autofree char *summary = summary_text(profile, event);
    fputs("digraph profile {\n  fontname=\"sans-serif\"; labelloc=t; label=\"", stream);
    print_escaped(summary, stream);
    fprintf(stream,
            "\\n%zu of %zu functions\";\n"
            "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n"
            "  edge [fontname=\"sans-serif\", fontsize=10, color=\"#6b665e\"];\n",
            chosen.count, graph->vertices.count);
    g_autofree bool *is_drawn = g_new0(bool, graph->vertices.count);
    VEC_FOREACH(vertex, &chosen) {
        size_t id = *vertex - graph->vertices.items;
        is_drawn[id] = true;
        print_vertex(*vertex, id, whole, stream);
    }
    VEC_FOREACH(edge, &graph->edges) {
        double share = percent(edge->weight, whole);
        if (edge->callee != NO_ID && is_drawn[edge->caller] && is_drawn[edge->callee] &&
            share >= SMALLEST_EDGE)
            fprintf(stream, "  n%" PRIu32 " -> n%" PRIu32 " [label=\" %.1f%%\", penwidth=%.1f];\n",
                    edge->caller, edge->callee, share, 1 + share / 25);
    }
    fputs("}\n", stream);
}
