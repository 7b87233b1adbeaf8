// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/diff.h"

#include "views/summary.h"

#include <math.h>

static const struct {
    const char *word;
    enum style style;
} changes[] = {
    [CHANGE_NOISE] = {"noise", STYLE_DIM},
    [CHANGE_GREW] = {"grew", STYLE_RED},
    [CHANGE_SHRANK] = {"shrank", STYLE_GREEN},
};

struct number_text diff_format_ratio(uint64_t before, uint64_t after)
{
    struct number_text number;
    if (before && after)
        snprintf(number.text, sizeof number.text, "%+.1f%%", percent(after, before) - 100);
    else
        g_strlcpy(number.text, after ? "new" : before ? "gone" : "", sizeof number.text);
    return number;
}

static double share_in(const struct comparison *comparison,
                       const struct compared_function *function, size_t run)
{
    return percent(function->costs[run].weight, run_cost(&comparison->runs[run]).weight);
}

// A real change is shown however small it is.
static bool is_shown(const struct comparison *comparison, const struct compared_function *function,
                     double min_percent)
{
    for (size_t run = 0; run < comparison->run_count; run++)
        if (share_in(comparison, function, run) >= min_percent)
            return true;
    return function->change != CHANGE_NOISE;
}

static void print_json(const struct comparison *comparison, double min_percent, FILE *stream)
{
    json_t *runs = json_array(), *rows = json_array();
    for (size_t i = 0; i < comparison->run_count; i++) {
        const struct run *run = &comparison->runs[i];
        json_t *summary = summary_json(run->profile, run->event);
        json_object_set_new(summary, "label", json_text(run->label));
        json_array_append_new(runs, summary);
    }
    VEC_FOREACH(function, &comparison->functions) {
        if (!is_shown(comparison, function, min_percent))
            continue;
        json_t *weights = json_array(), *samples = json_array();
        for (size_t run = 0; run < comparison->run_count; run++) {
            json_array_append_new(weights, json_count(function->costs[run].weight));
            json_array_append_new(samples, json_count(function->costs[run].samples));
        }
        json_array_append_new(rows, json_pack("{ss ss so so}", "symbol", function->name, "change",
                                              changes[function->change].word, "weights", weights,
                                              "samples", samples));
    }
    json_print(json_pack("{so sf sf so}", "runs", runs, "tolerance", comparison->tolerance, "drift",
                         comparison->drift, "rows", rows),
               stream);
}

static void add_weights(struct table *table, const struct comparison *comparison,
                        const struct cost *costs)
{
    bool as_time = weighs_time(comparison->runs->profile, comparison->runs->event);
    for (size_t run = 0; run < comparison->run_count; run++)
        table_add(table, "%s", format_weight(costs[run].weight, as_time).text);
    uint64_t first = costs[0].weight, last = costs[comparison->run_count - 1].weight;
    table_add(table, "%s%s", last < first ? "-" : "+",
              format_weight(MAX(first, last) - MIN(first, last), as_time).text);
    table_add(table, "%s", diff_format_ratio(first, last).text);
}

static void add_verdict(struct table *table, enum change change, const char *name)
{
    table_add(table, "%s", changes[change].word);
    table_style(table, changes[change].style);
    table_add(table, "%s", name);
    table_style(table, change == CHANGE_NOISE ? STYLE_PLAIN : STYLE_BOLD);
}

static struct table *new_table(const struct comparison *comparison)
{
    struct table *table = table_new();
    g_autofree struct cost *wholes = g_new(struct cost, comparison->run_count);
    for (size_t run = 0; run < comparison->run_count; run++) {
        table_add_column(table, comparison->runs[run].label, COLUMN_NUMBER);
        wholes[run] = run_cost(&comparison->runs[run]);
    }
    table_add_column(table, "Change", COLUMN_NUMBER);
    table_add_column(table, "Change%", COLUMN_NUMBER);
    table_add_column(table, "Share", COLUMN_NUMBER);
    table_add_column(table, "Verdict", COLUMN_TEXT);
    table_add_column(table, comparison->by_total ? "Function (total)" : "Function (self)",
                     COLUMN_TEXT);
    add_weights(table, comparison, wholes);
    table_add(table, "%s", "");
    table_add(table, "%s", "");
    table_add(table, "(all)");
    return table;
}

static void print_conclusion(const struct comparison *comparison, FILE *stream)
{
    size_t counts[G_N_ELEMENTS(changes)] = {0};
    VEC_FOREACH(function, &comparison->functions)
        counts[function->change]++;
    if (counts[CHANGE_GREW] || counts[CHANGE_SHRANK])
        fprintf(stream, "\nBeyond noise: %zu grew, %zu shrank.\n", counts[CHANGE_GREW],
                counts[CHANGE_SHRANK]);
    else
        fputs("\nNo significant change.\n", stream);
    fputs("Noise allows for sampling error", stream);
    uint64_t lost = comparison->runs[0].profile->lost +
                    comparison->runs[comparison->run_count - 1].profile->lost;
    if (lost)
        fprintf(stream, ", for %s lost %s", format_count(lost).text,
                lost == 1 ? "sample" : "samples");
    fprintf(stream, " and for %g%% more", 100 * comparison->tolerance);
    if (fabs(comparison->drift - 1) >= 0.005)
        fprintf(stream, ", on top of the median function's %+.0f%%", 100 * (comparison->drift - 1));
    fputs(".\n", stream);
}

void diff_print(const struct comparison *comparison, enum table_format format, double min_percent,
                FILE *stream)
{
    if (format == FORMAT_JSON) {
        print_json(comparison, min_percent, stream);
        return;
    }
    OWNED(table) *table = new_table(comparison);
    size_t omitted = 0;
    VEC_FOREACH(function, &comparison->functions) {
        if (!is_shown(comparison, function, min_percent)) {
            omitted++;
            continue;
        }
        add_weights(table, comparison, function->costs);
        table_add(table, "%.1f%% → %4.1f%%", share_in(comparison, function, 0),
                  share_in(comparison, function, comparison->run_count - 1));
        add_verdict(table, function->change, function->name);
    }
    table_print(table, stream);
    if (omitted)
        summary_print_omission(omitted, min_percent, stream);
    print_conclusion(comparison, stream);
}
