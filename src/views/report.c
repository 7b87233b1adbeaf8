// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/report.h"

#include "views/event_columns.h"
#include "views/summary.h"

#include <inttypes.h>

static const struct {
    const char *name, *title;
    enum column_kind column;
    unsigned access_field;
} keys[KEY_COUNT] = {
    [KEY_COMM] = {"comm", "Thread", COLUMN_TEXT, 0},
    [KEY_PID] = {"pid", "PID", COLUMN_NUMBER, 0},
    [KEY_TID] = {"tid", "TID", COLUMN_NUMBER, 0},
    [KEY_DSO] = {"dso", "File", COLUMN_TEXT, 0},
    [KEY_SYMBOL] = {"symbol", "Function", COLUMN_TEXT, 0},
    [KEY_SRCLINE] = {"srcline", "Line", COLUMN_TEXT, 0},
    [KEY_DATA] = {"data", "Data", COLUMN_TEXT, ACCESS_DATA},
    [KEY_LEVEL] = {"level", "Level", COLUMN_TEXT, ACCESS_LEVEL},
    [KEY_ADDRESS] = {"addr", "Address", COLUMN_NUMBER, ACCESS_ADDRESS},
    [KEY_CPU] = {"cpu", "CPU", COLUMN_NUMBER, ACCESS_CPU},
};

enum total_key report_key_named(const char *name)
{
    enum total_key key = 0;
    while (key < KEY_COUNT && !g_str_equal(name, keys[key].name))
        key++;
    return key;
}

unsigned report_key_field(enum total_key key)
{
    return keys[key].access_field;
}

static json_t *key_value(const struct profile *profile, const struct total *row,
                         const struct total_keys *chosen, size_t column)
{
    bool has_symbol = false;
    for (size_t i = 0; i < chosen->count; i++)
        has_symbol |= chosen->items[i] == KEY_SYMBOL;
    const struct thread *thread = &profile->threads.items[row->thread];
    const struct frame *frame = &profile->frames.items[row->frame];
    const struct function *function = &profile->functions.items[frame->function];
    const struct access_key *access = profile_access(profile, row->access);
    switch (chosen->items[column]) {
    case KEY_DATA:
        return json_string(access->data);
    case KEY_LEVEL:
        return json_string(access->level);
    case KEY_ADDRESS:
        return access->address ? json_sprintf("%#" PRIx64, access->address) : json_null();
    case KEY_CPU:
        return access->cpu == NO_ID ? json_null() : json_integer(access->cpu);
    case KEY_COMM:
        return json_string(thread->comm);
    case KEY_PID:
        return json_integer(thread->pid);
    case KEY_TID:
        return json_integer(thread->tid);
    case KEY_DSO:
        return json_string(has_symbol ? function_file_name(profile, function)
                                      : function_file_or_marker(profile, function));
    case KEY_SYMBOL:
        return json_string(function->name);
    default:
        return frame->file ? json_sprintf("%s:%" PRIu32, frame->file, frame->line)
                           : json_string("[unknown]");
    }
}

static int compare_rows(const void *first, const void *second, void *by_total)
{
    const struct total *left = first, *right = second;
    int self = COMPARE(right->self, left->self), total = COMPARE(right->total, left->total);
    return (*(bool *)by_total ? total ?: self : self ?: total)
               ?: COMPARE(left->frame, right->frame) ?: COMPARE(left->thread, right->thread) ?: COMPARE(left->access, right->access);
}

static double mean_latency(const struct total *row)
{
    return row->samples ? (double)row->latency / (double)row->samples : 0;
}

static void print_json(const struct profile *profile, uint32_t event, const struct totals *totals,
                       const struct total_keys *chosen, const struct event_columns *columns,
                       FILE *stream)
{
    json_t *rows = json_array();
    VEC_FOREACH(row, &totals->rows) {
        json_t *object = json_object();
        for (size_t i = 0; i < chosen->count; i++)
            json_object_set_new(object, keys[chosen->items[i]].name,
                                key_value(profile, row, chosen, i));
        event_columns_weigh_row(columns, object, row->columns);
        if (profile->events.items[event].has_latency)
            json_object_set_new(object, "latency", json_real(mean_latency(row)));
        json_array_append_new(rows, object);
    }
    json_t *document = summary_json(profile, event);
    event_columns_describe(columns, document);
    json_object_set_new(document, "rows", rows);
    json_print(document, stream);
}

static void add_keys(struct table *table, const struct profile *profile, const struct total *row,
                     const struct report_options *options)
{
    for (size_t i = 0; i < options->keys.count; i++) {
        json_auto_t *value = key_value(profile, row, &options->keys, i);
        if (json_is_integer(value))
            table_add(table, "%d", (int)json_integer_value(value));
        else
            table_add(table, "%s", json_string_value(value) ?: "[unknown]");
        if (options->keys.items[i] == KEY_DSO && i)
            table_style(table, STYLE_DIM);
    }
}

static void print_table(const struct profile *profile, uint32_t event, const struct totals *totals,
                        const struct report_options *options, struct event_columns *columns,
                        FILE *stream)
{
    OWNED(table) *table = table_new();
    event_columns_add_titles(columns, table);
    bool has_latency = profile->events.items[event].has_latency;
    if (has_latency)
        table_add_column(table, "Latency", COLUMN_NUMBER);
    for (size_t i = 0; i < options->keys.count; i++)
        table_add_column(table, keys[options->keys.items[i]].title,
                         keys[options->keys.items[i]].column);
    VEC_FOREACH(row, &totals->rows) {
        event_columns_add_cells(columns, table, row->columns);
        if (has_latency)
            table_add(table, "%.0f", mean_latency(row));
        add_keys(table, profile, row, options);
    }
    (options->format == FORMAT_CSV ? table_print_csv : table_print)(table, stream);
}

void report_print(const struct profile *profile, uint32_t event,
                  const struct report_options *options, FILE *stream)
{
    OWNED(totals) *totals = totals_new(profile, event, &options->keys);
    bool has_room = profile->shown.count == 1 || options->format != FORMAT_TEXT;
    OWNED(event_columns) *columns = event_columns_new(
        profile, event,
        &(struct event_columns_options){
            FIELD_SELF_SHARE | FIELD_TOTAL_SHARE | (has_room ? FIELD_SELF | FIELD_TOTAL : 0),
            .ratios_of_totals = options->by_total, .format = options->format});
    size_t all = totals->rows.count, kept = 0;
    VEC_FOREACH(row, &totals->rows)
        if (event_columns_reach(columns, row->columns, options->min_percent))
            totals->rows.items[kept++] = *row;
    totals->rows.count = kept;
    bool by_total = options->by_total;
    if (kept)
        qsort_r(totals->rows.items, kept, sizeof *totals->rows.items, compare_rows, &by_total);

    if (options->format == FORMAT_JSON)
        print_json(profile, event, totals, &options->keys, columns, stream);
    else
        print_table(profile, event, totals, options, columns, stream);
    if (options->format == FORMAT_TEXT && kept < all)
        summary_print_omission(all - kept, options->min_percent, stream);
    if (options->format == FORMAT_TEXT)
        event_columns_print_legend(columns, stream);
}
