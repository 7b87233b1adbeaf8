// SPDX-License-Identifier: GPL-3.0-or-later
// The differential flame graph. A box is as wide as its weights in both runs together, so that
// code which only one run has is seen too.
#include "views/colours.h"
#include "views/diff.h"
#include "views/flame.h"
#include "views/summary.h"

enum {
    UNCHANGED = 0xdedcd7,
    FAINT_RED = 0xfbd5cc,
    RED = 0xf0604d,
    FAINT_BLUE = 0xd3e5f8,
    BLUE = 0x5b9be6,
};

// All trees that this builds from one pair of runs have the same nodes in the same order. Threads
// are left out, since a rebuilt program often has another name.
static struct call_tree *merge(struct call_tree *const runs[2], GStringChunk *names,
                               const bool is_counted[2])
{
    struct call_tree *merged = call_tree_new("all");
    for (int run = 0; run < 2; run++) {
        const struct call_tree *tree = runs[run];
        g_autofree uint32_t *ids = g_new0(uint32_t, tree->nodes.count);
        for (uint32_t i = 1; i < tree->nodes.count; i++) {
            const struct call_node *node = &tree->nodes.items[i];
            struct label label = *call_tree_label_of(tree, i);
            label.name = g_string_chunk_insert_const(names, label.name);
            if (label.kind == LABEL_INLINED) // a rebuild changes what is inlined
                label.kind = LABEL_USER;
            ids[i] = call_tree_child(merged, ids[node->parent], call_tree_label(merged, label));
            uint64_t samples = node->samples;
            for (uint32_t child = i + 1; child < node->end; child = tree->nodes.items[child].end)
                samples -= tree->nodes.items[child].samples;
            if (is_counted[run])
                call_tree_charge(merged, ids[i], node->self, samples);
        }
    }
    call_tree_finish(merged, ORDER_BY_NAME);
    return merged;
}

// A doubling or a halving has the full colour.
static uint32_t colour_of(enum change change, uint64_t before, uint64_t after)
{
    if (change == CHANGE_NOISE)
        return UNCHANGED;
    double strength = MIN(1, 2 - percent(MIN(before, after), MAX(before, after)) / 50);
    return change == CHANGE_GREW ? colour_mix(FAINT_RED, RED, strength)
                                 : colour_mix(FAINT_BLUE, BLUE, strength);
}

void diff_flame_print(const struct comparison *comparison, FILE *stream)
{
    const struct run *runs = comparison->runs;
    OWNED(call_tree) *first = call_tree_top_down(runs[0].profile, runs[0].event, 0, ORDER_BY_NAME);
    OWNED(call_tree) *last = call_tree_top_down(runs[1].profile, runs[1].event, 0, ORDER_BY_NAME);
    struct call_tree *const trees[] = {first, last};
    g_autoptr(GStringChunk) names = g_string_chunk_new(1 << 16);
    OWNED(call_tree) *both = merge(trees, names, (bool[]){true, true});
    OWNED(call_tree) *earlier = merge(trees, names, (bool[]){true, false});

    bool as_time = weighs_time(runs[0].profile, runs[0].event);
    g_autofree struct flame_box *boxes = g_new(struct flame_box, both->nodes.count);
    for (size_t i = 0; i < both->nodes.count; i++) {
        const struct call_node *sum = &both->nodes.items[i], *node = &earlier->nodes.items[i];
        struct cost before = {node->total, node->samples};
        struct cost after = {sum->total - node->total, sum->samples - node->samples};
        enum change change = comparison_judge(comparison, before, after,
                                              call_tree_label_of(both, i)->kind == LABEL_KERNEL);
        g_autofree char *note =
            g_strdup_printf("%s → %s, %s%s", format_weight(before.weight, as_time).text,
                            format_weight(after.weight, as_time).text,
                            diff_format_ratio(before.weight, after.weight).text,
                            change == CHANGE_NOISE ? ", noise" : "");
        boxes[i] = (struct flame_box){colour_of(change, before.weight, after.weight),
                                      g_string_chunk_insert_const(names, note)};
    }

    g_autofree char *title = g_strdup_printf("%s → %s", runs[0].label, runs[1].label);
    g_autofree char *old = summary_text(runs[0].profile, runs[0].event);
    g_autofree char *new = summary_text(runs[1].profile, runs[1].event);
    g_autofree char *subtitle = g_strdup_printf("%s  →  %s", old, new);
    const struct flame_box legend[] = {{RED, "grew"}, {BLUE, "shrank"}, {UNCHANGED, "noise"}, {0}};
    flame_svg_draw(&(struct flame){both, boxes, legend, title, subtitle}, stream);
}
