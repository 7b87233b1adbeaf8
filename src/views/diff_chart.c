// SPDX-License-Identifier: GPL-3.0-or-later
// A line for each of the heaviest functions, across the runs.
#include "views/diff.h"
#include "views/markup.h"
#include "views/summary.h"

#include <math.h>

enum {
    WIDTH = 960,
    LEFT = 100,
    RIGHT = 640,
    TOP = 70,
    BOTTOM = 400,
    LINE_HEIGHT = 18,
    LONGEST_NAME = 38,
};

// Told apart with the common kinds of colour blindness.
static const uint32_t colours[] = {0xd55e00, 0x0072b2, 0x009e73, 0xcc79a7,
                                   0xe69f00, 0x56b4e9, 0x6b5b95, 0x777777};

struct chart {
    const struct comparison *comparison;
    double step, ceiling;
    bool as_time;
    FILE *stream;
};

static uint64_t peak_of(const struct compared_function *function, size_t run_count)
{
    uint64_t peak = 0;
    for (size_t run = 0; run < run_count; run++)
        peak = MAX(peak, function->costs[run].weight);
    return peak;
}

static int compare_peaks(const void *first, const void *second, void *run_count)
{
    const struct compared_function *left = first, *right = second;
    size_t count = *(size_t *)run_count;
    return COMPARE(peak_of(right, count), peak_of(left, count)) ?: strcmp(left->name, right->name);
}

// 1, 2 or 5 times a power of ten, which gives five steps or fewer.
static double choose_step(double peak)
{
    double rough = fmax(peak / 5, 1), power = pow(10, floor(log10(rough)));
    return power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
}

static double x_of(const struct chart *chart, size_t run)
{
    return LEFT + (double)(RIGHT - LEFT) * (double)run / (double)(chart->comparison->run_count - 1);
}

static double y_of(const struct chart *chart, double weight)
{
    return BOTTOM - (BOTTOM - TOP) * weight / chart->ceiling;
}

static void draw_axes(const struct chart *chart)
{
    for (int i = 0; i * chart->step <= chart->ceiling; i++) {
        double y = y_of(chart, i * chart->step);
        uint64_t weight = (uint64_t)fmin(i * chart->step, 0x1p63);
        markup_print(chart->stream,
                     "<path class='grid' d='M%d %.1fH%d'/>"
                     "<text class='soft' x='%d' y='%.1f' text-anchor='end'>%s</text>\n",
                     LEFT, y, RIGHT, LEFT - 10, y + 4, format_weight(weight, chart->as_time).text);
    }
    for (size_t run = 0; run < chart->comparison->run_count; run++) {
        const struct run *at = &chart->comparison->runs[run];
        g_autofree char *summary = summary_text(at->profile, at->event);
        markup_print(chart->stream,
                     "<text x='%.1f' y='%d' text-anchor='middle'>%s</text>\n"
                     "<text class='soft' x='12' y='%zu'>%s — %s</text>\n",
                     x_of(chart, run), BOTTOM + 22, at->label, BOTTOM + 56 + run * LINE_HEIGHT,
                     at->label, summary);
    }
}

static void draw_line(const struct chart *chart, const struct compared_function *function,
                      size_t rank)
{
    const struct comparison *comparison = chart->comparison;
    FILE *stream = chart->stream;
    fprintf(stream, "<g class='series' fill='#%06x'><polyline stroke='#%06x' points='",
            colours[rank], colours[rank]);
    for (size_t run = 0; run < comparison->run_count; run++)
        fprintf(stream, "%.1f,%.1f ", x_of(chart, run),
                y_of(chart, (double)function->costs[run].weight));
    fputs("'/>\n", stream);
    for (size_t run = 0; run < comparison->run_count; run++) {
        uint64_t weight = function->costs[run].weight;
        markup_print(stream,
                     "<circle cx='%.1f' cy='%.1f' r='4'><title>%s, %s: %s</title></circle>\n",
                     x_of(chart, run), y_of(chart, (double)weight), function->name,
                     comparison->runs[run].label, format_weight(weight, chart->as_time).text);
    }
    size_t y = TOP + rank * (LINE_HEIGHT + 4);
    g_autofree char *name = text_shorten(function->name, LONGEST_NAME);
    markup_print(stream,
                 "<rect x='%d' y='%zu' width='14' height='4' rx='2'/>"
                 "<text x='%d' y='%zu'>%s</text></g>\n",
                 RIGHT + 30, y - 2, RIGHT + 52, y + 4, name);
}

void diff_chart_print(const struct comparison *comparison, FILE *stream)
{
    size_t run_count = comparison->run_count;
    OWNED_VEC(struct compared_function) heaviest = {0};
    VEC_FOREACH(function, &comparison->functions)
        vec_push(&heaviest, *function);
    double peak = 1;
    if (heaviest.count) {
        qsort_r(heaviest.items, heaviest.count, sizeof *heaviest.items, compare_peaks, &run_count);
        peak = fmax(peak, (double)peak_of(heaviest.items, run_count));
    }
    const struct run *first = comparison->runs;
    struct chart chart = {comparison, choose_step(peak), 0,
                          weighs_time(first->profile, first->event), stream};
    chart.ceiling = ceil(peak / chart.step) * chart.step;

    g_autofree char *title =
        g_strdup_printf("%s weight by function: %s", comparison->by_total ? "Total" : "Self",
                        run_event(first)->name);
    markup_start_svg(stream, title, WIDTH, BOTTOM + 56 + run_count * LINE_HEIGHT);
    draw_axes(&chart);
    for (size_t i = 0; i < MIN(heaviest.count, G_N_ELEMENTS(colours)); i++)
        draw_line(&chart, &heaviest.items[i], i);
    fputs("</svg>\n", stream);
}
