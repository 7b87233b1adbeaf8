// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/tree.h"

#include "profile/totals.h"
#include "views/event_columns.h"
#include "views/summary.h"

enum {
    MAX_INDENT = 24, // forks; beyond it the output would grow with the square of the depth
};

struct printer {
    const struct profile *profile;
    uint32_t event;
    const struct call_tree *tree;
    const struct tree_options *options;
    struct event_columns *columns;
    bool has_sites;
};

// Where a node's children are drawn.
struct margin {
    uint32_t forks;
    uint32_t open; // a bit for each fork that has more branches to come
};

static bool has_samples(const struct call_tree *tree, uint32_t node)
{
    for (size_t i = 0; i < tree->column_count; i++) {
        if (call_tree_columns_of(tree, node)[i].samples)
            return true;
    }
    return false;
}

static bool is_shown(const struct printer *printer, uint32_t node)
{
    return !node ||
           (has_samples(printer->tree, node) &&
            event_columns_reach(printer->columns, call_tree_columns_of(printer->tree, node),
                                printer->options->min_percent));
}

// The first that is shown of `node` and its later siblings; or else the end of `parent`.
static uint32_t next_shown(const struct printer *printer, uint32_t parent, uint32_t node)
{
    const struct call_node *nodes = printer->tree->nodes.items;
    while (node < nodes[parent].end && !is_shown(printer, node))
        node = nodes[node].end;
    return node;
}

static bool has_shown_successor(const struct printer *printer, uint32_t node)
{
    const struct call_node *at = &printer->tree->nodes.items[node];
    return next_shown(printer, at->parent, at->end) < printer->tree->nodes.items[at->parent].end;
}

static const char *file_of(const struct printer *printer, const struct label *label)
{
    const struct profile *profile = printer->profile;
    if (label == printer->tree->labels.items)
        return printer->options->root_files;
    return label->function == NO_ID
               ? ""
               : function_file_name(profile, &profile->functions.items[label->function]);
}

static void print_json(const struct printer *printer, FILE *stream)
{
    json_t *rows = json_array();
    for (uint32_t i = 0; i < printer->tree->nodes.count; i++) {
        if (!is_shown(printer, i))
            continue;
        const struct call_node *node = &printer->tree->nodes.items[i];
        const struct label *label = call_tree_label_of(printer->tree, i);
        g_autofree char *site = label->site ? place_text(printer->profile, label->site) : NULL;
        const struct row_weight *weights = call_tree_columns_of(printer->tree, i);
        json_t *row =
            json_pack("{si ss ss sb ss? sb so so so}", "depth", (int)node->depth, "symbol",
                      label->name, "dso", file_of(printer, label), "inlined",
                      label->kind == LABEL_INLINED, "site", site, "tail_call",
                      label->site && label->site->is_tail_call, "self", json_count(weights->self),
                      "total", json_count(node->total), "samples", json_count(node->samples));
        event_columns_describe_row(printer->columns, row, weights);
        json_array_append_new(rows, row);
    }
    json_t *document = summary_json(printer->profile, printer->event);
    event_columns_describe(printer->columns, document);
    json_object_set_new(document, "rows", rows);
    json_print(document, stream);
}

// An only child stays in its parent's column, so that long chains do not drift to the right.
static struct margin draw_margin(const struct printer *printer, uint32_t node, struct margin margin,
                                 GString *text)
{
    for (uint32_t i = 0; i < margin.forks; i++)
        g_string_append(text, margin.open >> i & 1 ? "│  " : "   ");
    if (!node)
        return margin;
    uint32_t parent = printer->tree->nodes.items[node].parent;
    bool has_successor = has_shown_successor(printer, node);
    if (parent && !has_successor && node == next_shown(printer, parent, parent + 1))
        return margin;
    if (margin.forks == MAX_INDENT) {
        g_string_append_printf(text, "[%u] ", printer->tree->nodes.items[node].depth);
        return margin;
    }
    g_string_append(text, has_successor ? "├─ " : "└─ ");
    return (struct margin){margin.forks + 1, margin.open | has_successor << margin.forks};
}

// Counts the calls in a run of direct recursion that starts at `node`.
static uint32_t recursion_length(const struct printer *printer, uint32_t node)
{
    const struct call_node *nodes = printer->tree->nodes.items;
    uint32_t next = node + 1;
    while (next < nodes[next - 1].end && nodes[next].label == nodes[node].label &&
           is_shown(printer, next) && !has_shown_successor(printer, next))
        next++;
    return next - node;
}

// For a run of `calls` recursive calls.
static void add_weights(struct table *table, const struct printer *printer, uint32_t node,
                        uint32_t calls)
{
    const struct call_tree *tree = printer->tree;
    if (tree->column_count > 1) {
        event_columns_add_cells(printer->columns, table, call_tree_columns_of(tree, node));
        return;
    }
    const struct call_node *nodes = tree->nodes.items;
    uint64_t self = 0;
    for (uint32_t i = 0; i < calls; i++)
        self += call_tree_columns_of(tree, node + i)->self;
    table_add_share(table, nodes[node].total, nodes[0].total);
    if (self)
        table_add_share(table, self, nodes[0].total);
    else
        table_add(table, "%s", "");
    table_add(table, "%s",
              format_weight(nodes[node].total, weighs_time(printer->profile, printer->event)).text);
}

static void add_row(struct table *table, const struct printer *printer, uint32_t node,
                    uint32_t calls, const char *margin)
{
    const struct call_node *nodes = printer->tree->nodes.items;
    const struct label *label = call_tree_label_of(printer->tree, node);
    add_weights(table, printer, node, calls);
    g_autofree char *repeats = calls > 1 ? g_strdup_printf(" ×%u", calls) : NULL;
    table_add(table, "%s%s%s%s", margin, label->name,
              label->kind == LABEL_INLINED ? " (inlined)" : "", repeats ?: "");
    table_style(table, label->kind == LABEL_INCOMPLETE ? STYLE_YELLOW
                       : nodes[node].depth <= 1        ? STYLE_BOLD
                                                       : STYLE_PLAIN);
    if (printer->has_sites) {
        g_autofree char *site = label->site ? site_text(printer->profile, label->site) : NULL;
        table_add(table, "%s", site ?: "");
    }
    table_add(table, "%s", file_of(printer, label));
    table_style(table, STYLE_DIM);
}

static void print_table(const struct printer *printer, FILE *stream)
{
    OWNED(table) *table = table_new();
    if (printer->tree->column_count > 1) {
        event_columns_add_titles(printer->columns, table);
    } else {
        table_add_column(table, "Total%", COLUMN_NUMBER);
        table_add_column(table, "Self%", COLUMN_NUMBER);
        table_add_column(table, "Total", COLUMN_NUMBER);
    }
    table_add_column(table, "Function", COLUMN_TEXT);
    if (printer->has_sites)
        table_add_column(table, "Call site", COLUMN_TEXT);
    table_add_column(table, "File", COLUMN_TEXT);

    const struct call_tree *tree = printer->tree;
    g_autofree struct margin *margins = g_new0(struct margin, tree->nodes.count);
    size_t omitted = 0;
    for (uint32_t i = 0; i < tree->nodes.count;) {
        const struct call_node *node = &tree->nodes.items[i];
        if (!is_shown(printer, i)) {
            omitted += has_samples(tree, i);
            i = node->end;
            continue;
        }
        g_autoptr(GString) margin = g_string_new(NULL);
        uint32_t calls = recursion_length(printer, i);
        margins[i + calls - 1] = draw_margin(printer, i, margins[i ? node->parent : 0], margin);
        add_row(table, printer, i, calls, margin->str);
        i += calls;
    }
    table_print(table, stream);
    if (omitted)
        summary_print_omission(omitted, printer->options->min_percent, stream);
    event_columns_print_legend(printer->columns, stream);
}

void tree_print(const struct profile *profile, uint32_t event, const struct call_tree *tree,
                const struct tree_options *options, FILE *stream)
{
    g_autofree uint64_t *wholes = g_new(uint64_t, tree->column_count);
    for (size_t i = 0; i < tree->column_count; i++)
        wholes[i] = call_tree_columns_of(tree, 0)[i].total;
    OWNED(event_columns) *columns = event_columns_new(
        profile, event,
        &(struct event_columns_options){FIELD_TOTAL_SHARE | FIELD_TOTAL, .ratios_of_totals = true,
                                        .format = options->format, .wholes = wholes});
    struct printer printer = {profile, event, tree, options, columns, false};
    VEC_FOREACH(label, &tree->labels)
        printer.has_sites |= label->site != NULL;
    (options->format == FORMAT_JSON ? print_json : print_table)(&printer, stream);
}
