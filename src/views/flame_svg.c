// SPDX-License-Identifier: GPL-3.0-or-later
// Draws the boxes that are wide enough to see, for viewers that run no script. The whole tree
// goes along as data, from which web/svg.js draws on zoom and search.
#include "views/colours.h"
#include "views/flame.h"
#include "views/markup.h"
#include "views/summary.h"
#include "views/web/assets.h"

enum {
    WIDTH = 1200,
    MARGIN = 12,
    HEADER = 62,
    FOOTER = 34,
    ROW = 18,
};
static const double NARROWEST_BOX = 0.5, CHARACTER_WIDTH = 7.25;

static double width_of(const struct call_tree *tree, uint32_t node)
{
    return percent(tree->nodes.items[node].total, tree->nodes.items[0].total) / 100 *
           (WIDTH - 2 * MARGIN);
}

static void draw_box(const struct flame *flame, uint32_t node, double x, size_t y, FILE *stream)
{
    const char *name = call_tree_label_of(flame->tree, node)->name;
    double width = width_of(flame->tree, node);
    markup_print(stream,
                 "<g><title>%s (%s)</title>"
                 "<rect x='%.1f' y='%zu' width='%.1f' height='%d' rx='2' fill='#%06x'/>",
                 name, flame->boxes[node].note, x, y, MAX(width - 0.6, NARROWEST_BOX), ROW - 1,
                 flame->boxes[node].colour);
    double room = (width - 6) / CHARACTER_WIDTH;
    if (room >= 3) {
        // A name that is too long loses its namespaces first, and then its end.
        const char *scope = (double)strlen(name) > room ? g_strrstr(name, "::") : NULL;
        g_autofree char *text = text_shorten(scope ? scope + 2 : name, (size_t)room);
        markup_print(stream, "<text x='%.1f' y='%zu'>%s</text>", x + 3, y + ROW - 5, text);
    }
    fputs("</g>\n", stream);
}

static void draw_boxes(const struct flame *flame, size_t rows, FILE *stream)
{
    const struct call_tree *tree = flame->tree;
    g_autofree double *next_x = g_new0(double, rows + 1); // by depth
    next_x[0] = MARGIN;
    fputs("<g id='boxes'>\n", stream);
    for (uint32_t i = 0; i < tree->nodes.count;) {
        const struct call_node *node = &tree->nodes.items[i];
        double x = next_x[node->depth];
        next_x[node->depth] += width_of(tree, i);
        if (width_of(tree, i) < NARROWEST_BOX) {
            i = node->end;
            continue;
        }
        next_x[node->depth + 1] = x;
        draw_box(flame, i++, x, HEADER + (rows - 1 - node->depth) * ROW, stream);
    }
    fputs("</g>\n", stream);
}

static void draw_footer(const struct flame_box *legend, size_t y, FILE *stream)
{
    fprintf(stream, "<g id='footer' transform='translate(0 %zu)'>\n", y);
    double x = WIDTH - MARGIN;
    for (; legend->note; legend++) {
        x -= 28 + CHARACTER_WIDTH * (double)strlen(legend->note);
        markup_print(stream,
                     "<rect x='%.1f' y='12' width='11' height='11' rx='2' fill='#%06x'/>"
                     "<text class='soft' x='%.1f' y='22'>%s</text>\n",
                     x + 10, legend->colour, x + 26, legend->note);
    }
    fprintf(stream, "<text id='status' x='%d' y='22'/></g>\n", MARGIN);
}

static json_t *describe(const struct flame *flame, size_t rows)
{
    json_t *names = json_array(), *nodes = json_array();
    VEC_FOREACH(label, &flame->tree->labels)
        json_array_append_new(names, json_string(label->name));
    for (size_t i = 0; i < flame->tree->nodes.count; i++) {
        const struct call_node *node = &flame->tree->nodes.items[i];
        json_array_append_new(nodes, json_pack("[i i o i s]", i ? (int)node->parent : -1,
                                               (int)node->label, json_count(node->total),
                                               (int)flame->boxes[i].colour, flame->boxes[i].note));
    }
    return json_pack("{si si si si si si sf sf so so}", "width", WIDTH, "margin", MARGIN, "header",
                     HEADER, "footer", FOOTER, "row", ROW, "rows", (int)rows, "narrowest",
                     NARROWEST_BOX, "characterWidth", CHARACTER_WIDTH, "names", names, "nodes",
                     nodes);
}

void flame_svg_draw(const struct flame *flame, FILE *stream)
{
    size_t rows = 1;
    for (uint32_t i = 0; i < flame->tree->nodes.count; i++)
        if (width_of(flame->tree, i) >= NARROWEST_BOX)
            rows = MAX(rows, flame->tree->nodes.items[i].depth + 1);
    markup_start_svg(stream, flame->title, WIDTH, HEADER + rows * ROW + FOOTER);
    markup_print(stream, "<text id='summary' class='soft' x='%d' y='48'>%s</text>\n", MARGIN,
                 flame->subtitle);
    draw_boxes(flame, rows, stream);
    draw_footer(flame->legend, HEADER + rows * ROW, stream);
    markup_print_data(stream, describe(flame, rows));
    fprintf(stream, "<script><![CDATA[\n%s]]></script>\n</svg>\n", asset_svg_script);
}

void flame_svg_print(const struct profile *profile, uint32_t event, const char *title, FILE *stream)
{
    OWNED(call_tree) *tree = call_tree_top_down(profile, event, SPLIT_THREADS, ORDER_BY_NAME);
    g_autoptr(GStringChunk) notes = g_string_chunk_new(1 << 16);
    g_autofree struct flame_box *boxes = g_new(struct flame_box, tree->nodes.count);
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        uint64_t total = tree->nodes.items[i].total;
        g_autofree char *note =
            g_strdup_printf("%s, %.2f%%", format_weight(total, weighs_time(profile, event)).text,
                            percent(total, tree->nodes.items[0].total));
        boxes[i] = (struct flame_box){colour_of_label(call_tree_label_of(tree, i)),
                                      g_string_chunk_insert_const(notes, note)};
    }

    bool is_used[LABEL_COUNT] = {0};
    VEC_FOREACH(label, &tree->labels)
        is_used[label->kind] = true;
    struct flame_box legend[LABEL_COUNT] = {0}, *entry = legend;
    for (enum label_kind kind = LABEL_THREAD; kind-- > 0;)
        if (is_used[kind])
            *entry++ = (struct flame_box){colour_of_kind(kind), kind_name(kind)};
    g_autofree char *summary = summary_text(profile, event);
    flame_svg_draw(&(struct flame){tree, boxes, legend, title, summary}, stream);
}
