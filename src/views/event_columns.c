// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/event_columns.h"

#include "views/summary.h"

enum {
    // With this many samples of each event, chance alone moves a ratio by a quarter.
    FEW_SAMPLES = 30
};

static const struct {
    const char *name, *title, *meaning, *unit;
    double factor;
} kinds[] = {
    [RATIO_PER_CYCLE] = {"ipc", "IPC", "%s per cycle", "", 1},
    [RATIO_PER_THOUSAND] = {"mpki", "MPKI", "%s per thousand instructions", "", 1000},
    [RATIO_MISS_RATE] = {"miss_percent", "Miss%", "%s as a share of the accesses", "%", 100},
    [RATIO_STALL_RATE] = {"stall_percent", "Stall%", "%s as a share of all cycles", "%", 100},
};

struct ratio {
    enum ratio_kind kind;
    size_t numerator, denominator; // among the shown events
};

struct event_columns {
    const struct profile *profile;
    uint32_t first;
    struct event_columns_options options;
    VEC(struct ratio) ratios; // in the order of their numerators
    struct ratio withheld;    // if any
    bool has_rough_cell;
};

static uint32_t index_at(const struct event_columns *columns, size_t column)
{
    return column ? columns->profile->shown.items[column] : columns->first;
}

static const struct profile_event *event_at(const struct event_columns *columns, size_t column)
{
    return &columns->profile->events.items[index_at(columns, column)];
}

static uint64_t whole_at(const struct event_columns *columns, size_t column)
{
    return columns->options.wholes ? columns->options.wholes[column]
                                   : event_at(columns, column)->weight;
}

struct event_columns *event_columns_new(const struct profile *profile, uint32_t event,
                                        const struct event_columns_options *options)
{
    struct event_columns *columns = g_new(struct event_columns, 1);
    *columns = (struct event_columns){profile, event, .options = *options};
    size_t count = profile->weighs_samples ? 0 : profile->shown.count;
    for (size_t above = 0; above < count; above++) {
        for (size_t below = 0; below < count; below++) {
            const struct profile_event *of = event_at(columns, above),
                                       *to = event_at(columns, below);
            struct ratio ratio = {measure_ratio(&of->measure, &to->measure), above, below};
            if (ratio.kind == RATIO_NONE || of->weighs_latency || to->weighs_latency)
                continue;
            if (of->measure.scope == to->measure.scope)
                vec_push(&columns->ratios, ratio);
            else
                columns->withheld = ratio;
        }
    }
    return columns;
}

void event_columns_free(struct event_columns *columns)
{
    vec_free(&columns->ratios);
    g_free(columns);
}

struct quotient {
    double value;
    bool is_known, is_rough;
};

static struct quotient divide(const struct event_columns *columns, const struct ratio *ratio,
                              const struct row_weight *weights, bool of_totals)
{
    const struct row_weight *above = &weights[ratio->numerator];
    const struct row_weight *below = &weights[ratio->denominator];
    double numerator = (double)(of_totals ? above->total : above->self) *
                       event_at(columns, ratio->numerator)->measure.scale;
    double denominator = (double)(of_totals ? below->total : below->self) *
                         event_at(columns, ratio->denominator)->measure.scale;
    if (denominator <= 0)
        return (struct quotient){0};
    uint64_t samples = of_totals ? MIN(above->samples, below->samples)
                                 : MIN(above->self_samples, below->self_samples);
    return (struct quotient){kinds[ratio->kind].factor * numerator / denominator, true,
                             samples < FEW_SAMPLES};
}

void event_columns_add_titles(const struct event_columns *columns, struct table *table)
{
    static const char *const titles[] = {"Self%", "Total%", "Self", "Total"};
    unsigned main_field = columns->options.ratios_of_totals ? FIELD_TOTAL_SHARE : FIELD_SELF_SHARE;
    size_t count = columns->profile->shown.count;
    for (size_t i = 0; i < count; i++) {
        if (count > 1)
            table_add_heading(table, event_at(columns, i)->name);
        for (size_t field = 0; field < G_N_ELEMENTS(titles); field++) {
            if (columns->options.fields & 1U << field)
                table_add_column(table, titles[field],
                                 count == 1 || main_field == 1U << field ? COLUMN_NUMBER
                                                                         : COLUMN_SPARE);
        }
        VEC_FOREACH(ratio, &columns->ratios) {
            if (ratio->numerator != i)
                continue;
            table_add_column(table, kinds[ratio->kind].title, COLUMN_NUMBER);
            if (columns->options.format == FORMAT_CSV) {
                g_autofree char *title = g_strconcat(kinds[ratio->kind].title, " rough", NULL);
                table_add_column(table, title, COLUMN_NUMBER);
            }
        }
    }
    if (count > 1)
        table_add_heading(table, NULL);
}

static void add_ratio(struct event_columns *columns, struct table *table, const struct ratio *ratio,
                      const struct row_weight *weights)
{
    struct quotient quotient = divide(columns, ratio, weights, columns->options.ratios_of_totals);
    bool is_csv = columns->options.format == FORMAT_CSV;
    const char *unit = kinds[ratio->kind].unit;
    if (quotient.is_known)
        table_add(table, "%s%.*f%s", quotient.is_rough && !is_csv ? "~" : "", *unit ? 1 : 2,
                  quotient.value, unit);
    else
        table_add(table, "%s", "");
    table_style(table, quotient.is_rough ? STYLE_DIM : STYLE_PLAIN);
    if (is_csv)
        table_add(table, "%s", !quotient.is_known ? "" : quotient.is_rough ? "1" : "0");
    columns->has_rough_cell |= quotient.is_rough;
}

void event_columns_add_cells(struct event_columns *columns, struct table *table,
                             const struct row_weight *weights)
{
    const struct event_columns_options *options = &columns->options;
    const struct profile *profile = columns->profile;
    for (size_t i = 0; i < profile->shown.count; i++) {
        bool as_time = weighs_time(profile, index_at(columns, i)) && options->format == FORMAT_TEXT;
        for (unsigned field = FIELD_SELF_SHARE; field <= FIELD_TOTAL; field <<= 1) {
            if (!(options->fields & field))
                continue;
            uint64_t weight =
                field & (FIELD_SELF_SHARE | FIELD_SELF) ? weights[i].self : weights[i].total;
            if (!weight && options->hides_zeros)
                table_add(table, "%s", "");
            else if (field & (FIELD_SELF_SHARE | FIELD_TOTAL_SHARE))
                table_add_share(table, weight, whole_at(columns, i));
            else
                table_add(table, "%s", format_weight(weight, as_time).text);
        }
        VEC_FOREACH(ratio, &columns->ratios) {
            if (ratio->numerator == i)
                add_ratio(columns, table, ratio, weights);
        }
    }
}

void event_columns_print_legend(const struct event_columns *columns, FILE *stream)
{
    VEC_FOREACH(ratio, &columns->ratios) {
        const struct profile_event *above = event_at(columns, ratio->numerator);
        const struct profile_event *below = event_at(columns, ratio->denominator);
        fprintf(stream, "%s%s is ", ratio == columns->ratios.items ? "\n" : "",
                kinds[ratio->kind].title);
        fprintf(stream, kinds[ratio->kind].meaning, above->name);
        fprintf(stream, ", from the %s weights%s.\n",
                columns->options.ratios_of_totals ? "total" : "self",
                above->measure.scale > 1 || below->measure.scale > 1
                    ? ", scaled up for the time without a counter"
                    : "");
    }
    if (columns->withheld.kind != RATIO_NONE && !columns->ratios.count)
        fprintf(stream,
                "\n%s and %s have no ratio, since they count in different modes or on different "
                "cores.\n",
                event_at(columns, columns->withheld.numerator)->name,
                event_at(columns, columns->withheld.denominator)->name);
    if (columns->has_rough_cell)
        fprintf(stream, "~ marks a ratio that rests on fewer than %d samples of one event.\n",
                FEW_SAMPLES);
}

static json_t *describe_quotient(struct quotient quotient)
{
    return quotient.is_known
               ? json_pack("{sf sb}", "value", quotient.value, "rough", quotient.is_rough)
               : json_null();
}

static json_t *add_weight(json_t *object, const struct row_weight *weight)
{
    json_object_set_new(object, "self", json_count(weight->self));
    json_object_set_new(object, "total", json_count(weight->total));
    json_object_set_new(object, "self_samples", json_count(weight->self_samples));
    json_object_set_new(object, "samples", json_count(weight->samples));
    return object;
}

void event_columns_weigh_row(const struct event_columns *columns, json_t *row,
                             const struct row_weight *weights)
{
    event_columns_describe_row(columns, add_weight(row, weights), weights);
}

void event_columns_describe_row(const struct event_columns *columns, json_t *row,
                                const struct row_weight *weights)
{
    if (columns->profile->shown.count < 2)
        return;
    json_t *events = json_object(), *ratios = json_array();
    for (size_t i = 0; i < columns->profile->shown.count; i++)
        json_object_set_new(events, event_at(columns, i)->name,
                            add_weight(json_object(), &weights[i]));
    VEC_FOREACH(ratio, &columns->ratios) {
        json_array_append_new(
            ratios, json_pack("{ss ss ss so so}", "ratio", kinds[ratio->kind].name, "of",
                              event_at(columns, ratio->numerator)->name, "to",
                              event_at(columns, ratio->denominator)->name, "self",
                              describe_quotient(divide(columns, ratio, weights, false)), "total",
                              describe_quotient(divide(columns, ratio, weights, true))));
    }
    json_object_set_new(row, "events", events);
    json_object_set_new(row, "ratios", ratios);
}

void event_columns_describe(const struct event_columns *columns, json_t *document)
{
    const struct profile *profile = columns->profile;
    if (profile->shown.count < 2)
        return;
    json_t *events = json_object();
    VEC_FOREACH(event, &profile->shown)
        json_object_set_new(events, profile->events.items[*event].name,
                            summary_json(profile, *event));
    json_object_set_new(document, "events", events);
}

bool event_columns_reach(const struct event_columns *columns, const struct row_weight *weights,
                         double min_percent)
{
    for (size_t i = 0; i < columns->profile->shown.count; i++) {
        if (percent(weights[i].total, whole_at(columns, i)) >= min_percent)
            return true;
    }
    return false;
}
