// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/stat.h"

#include "base/text.h"
#include "views/json.h"
#include "views/numbers.h"

// An event with counts for threads has one column. Any other has two: samples and their period sum.
struct sheet {
    struct table *table;
    bool has_marks; // which would spoil a CSV file's numbers
    bool shows_scaled, shows_estimate;
};

static bool has_scaled_count(const struct stat_table *stats, const struct stat_event *column)
{
    bool is_scaled = column->total.is_scaled;
    VEC_FOREACH(thread, &stats->threads)
        is_scaled |= stat_cell_of(thread, column).is_scaled;
    return is_scaled;
}

static void add_title(struct sheet *sheet, const struct stat_event *column, const char *kind)
{
    g_autofree char *title = g_strconcat(column->name, kind, NULL);
    table_add_column(sheet->table, title, COLUMN_NUMBER);
}

static void add_titles(struct sheet *sheet, const struct stat_table *stats)
{
    table_add_column(sheet->table, "thread", COLUMN_TEXT);
    table_add_column(sheet->table, "pid", COLUMN_NUMBER);
    table_add_column(sheet->table, "tid", COLUMN_NUMBER);
    VEC_FOREACH(column, &stats->events) {
        if (column->has_thread_counts) {
            add_title(sheet, column, has_scaled_count(stats, column) ? " (scaled)" : "");
        } else {
            add_title(sheet, column, " (samples)");
            add_title(sheet, column, " (period sum)");
        }
    }
}

static void add_blank(struct sheet *sheet)
{
    table_add(sheet->table, "%s", "");
}

static void add_count(struct sheet *sheet, struct stat_cell cell)
{
    if (cell.has_count && cell.is_scaled && sheet->has_marks) {
        table_add(sheet->table, "*%s", format_count(cell.count).text);
        sheet->shows_scaled = true;
    } else if (cell.has_count) {
        table_add_count(sheet->table, cell.count);
    } else if (sheet->has_marks) {
        table_add(sheet->table, "~%s", format_count(cell.period_sum).text);
        sheet->shows_estimate = true;
    } else {
        add_blank(sheet);
    }
}

static void add_cell(struct sheet *sheet, const struct stat_event *column, struct stat_cell cell)
{
    if (column->has_thread_counts) {
        add_count(sheet, cell);
    } else {
        table_add_count(sheet->table, cell.samples);
        table_add_count(sheet->table, cell.period_sum);
    }
}

static void start_total(struct sheet *sheet, const char *label)
{
    table_add(sheet->table, "%s", label);
    table_style(sheet->table, STYLE_BOLD);
    add_blank(sheet);
    add_blank(sheet);
}

// A recording of whole CPUs has an exact total, and only samples for its threads.
static void add_exact_totals(struct sheet *sheet, const struct stat_table *stats)
{
    bool is_needed = false;
    VEC_FOREACH(column, &stats->events)
        is_needed |= column->total.has_count && !column->has_thread_counts;
    if (!is_needed)
        return;
    start_total(sheet, "total by the counter");
    VEC_FOREACH(column, &stats->events) {
        if (!column->has_thread_counts)
            add_blank(sheet);
        if (column->total.has_count)
            add_count(sheet, column->total);
        else
            add_blank(sheet);
    }
}

static void fill(struct sheet *sheet, const struct stat_table *stats)
{
    add_titles(sheet, stats);
    VEC_FOREACH(thread, &stats->threads) {
        table_add(sheet->table, "%s", thread->comm);
        table_add(sheet->table, "%d", thread->pid);
        table_add(sheet->table, "%d", thread->tid);
        VEC_FOREACH(column, &stats->events)
            add_cell(sheet, column, stat_cell_of(thread, column));
    }
    start_total(sheet, "total");
    VEC_FOREACH(column, &stats->events)
        add_cell(sheet, column, column->total);
    add_exact_totals(sheet, stats);
}

static void explain(const struct sheet *sheet, const struct stat_table *stats, GString *notes)
{
    if (sheet->shows_scaled)
        g_string_append(notes, "* scaled up from the part of the time in which it was counted\n");
    if (sheet->shows_estimate)
        g_string_append(notes,
                        "~ the period sum of its samples, since the recording has no count\n");
    VEC_FOREACH(column, &stats->events) {
        const struct perf_event_attr *attr = &column->event->attr;
        g_autofree char *name = text_clean(column->name);
        if (attr->exclude_kernel && !strchr(name, ':') && !event_is_clock(attr))
            g_string_append_printf(notes, "%s: in user space only\n", name);
        if (column->lost)
            g_string_append_printf(notes, "%s: %s samples were lost%s\n", name,
                                   format_count(column->lost).text,
                                   column->has_thread_counts ? ", which changes no count" : "");
    }
}

static void print_text(const struct stat_table *stats, FILE *stream)
{
    OWNED(table) *table = table_new();
    struct sheet sheet = {.table = table, .has_marks = true};
    fill(&sheet, stats);
    table_print(table, stream);
    g_autoptr(GString) notes = g_string_new(NULL);
    explain(&sheet, stats, notes);
    if (notes->len)
        fprintf(stream, "\n%s", notes->str);
}

static void print_csv(const struct stat_table *stats, FILE *stream)
{
    OWNED(table) *table = table_new();
    fill(&(struct sheet){.table = table}, stats);
    table_print_csv(table, stream);
}

static json_t *count_json(struct stat_cell cell)
{
    return cell.has_count ? json_count(cell.count) : json_null();
}

static json_t *thread_json(const struct stat_table *stats, const struct stat_thread *thread)
{
    json_t *counts = json_object(), *samples = json_object(), *period_sums = json_object();
    json_t *scaled = json_array();
    VEC_FOREACH(column, &stats->events) {
        struct stat_cell cell = stat_cell_of(thread, column);
        g_autofree char *name = text_clean(column->name);
        json_object_set_new(counts, name, count_json(cell));
        json_object_set_new(samples, name, json_count(cell.samples));
        json_object_set_new(period_sums, name, json_count(cell.period_sum));
        if (cell.is_scaled)
            json_array_append_new(scaled, json_string(name));
    }
    return json_pack("{si si so so so so so}", "pid", thread->pid, "tid", thread->tid, "comm",
                     json_text(thread->comm), "counts", counts, "samples", samples, "period_sums",
                     period_sums, "scaled", scaled);
}

static void print_json(const struct stat_table *stats, FILE *stream)
{
    json_t *events = json_array(), *threads = json_array();
    VEC_FOREACH(column, &stats->events) {
        const struct stat_cell *total = &column->total;
        json_array_append_new(
            events, json_pack("{so so so so so sb}", "name", json_text(column->name), "samples",
                              json_count(total->samples), "period_sum",
                              json_count(total->period_sum), "count", count_json(*total), "lost",
                              json_count(column->lost), "scaled", total->is_scaled));
    }
    VEC_FOREACH(thread, &stats->threads)
        json_array_append_new(threads, thread_json(stats, thread));
    json_print(json_pack("{so so}", "events", events, "threads", threads), stream);
}

void stat_print(const struct stat_table *stats, enum table_format format, FILE *stream)
{
    (format == FORMAT_JSON  ? print_json
     : format == FORMAT_CSV ? print_csv
                            : print_text)(stats, stream);
}
