// SPDX-License-Identifier: GPL-3.0-or-later
// The table of source lines. Inlined lines stand beneath the line that calls them.
#include "views/annotate_page.h"

enum {
    HOTTEST_LINES = 8,
    LONGEST_GAP = 8, // of lines without code that is filled in
    DEEPEST_INDENT = 8,
};

struct line_table {
    const struct page *page;
    struct table *table;
    const struct line *lines;
    uint32_t *first_callee, *next; // by line, in the order of the rows; the last entry is the root
    bool *is_shown;
};

static int compare_by_heat(const void *first, const void *second, void *context)
{
    const struct annotation *annotation = context;
    const struct line *lines = annotation->lines.items;
    return annotation_compare(annotation, lines[*(const uint32_t *)first].account,
                              lines[*(const uint32_t *)second].account);
}

static int compare_by_place(const void *first, const void *second, void *context)
{
    const struct annotation *annotation = context;
    const struct line *left = &annotation->lines.items[*(const uint32_t *)first];
    const struct line *right = &annotation->lines.items[*(const uint32_t *)second];
    return COMPARE(left->file, right->file)
               ?: COMPARE(left->number, right->number) ?: COMPARE(left, right);
}

// Libraries of C++ and Rust inline many layers, each of which only calls the next.
static bool only_passes_on(const struct line_table *rows, uint32_t id)
{
    const struct annotation *annotation = rows->page->annotation;
    const struct line *line = &rows->lines[id];
    if (line->caller == NO_ID || rows->first_callee[id] == NO_ID)
        return false;
    g_autofree char *text = page_source(rows->page, line);
    return !text || annotation_heat(annotation, line->account) ==
                        annotation_heat(annotation, rows->lines[line->caller].account);
}

// `order` has the hottest first, and so a caller before what was inlined into it.
static void choose_hottest(struct line_table *rows, const uint32_t *order)
{
    const struct annotation *annotation = rows->page->annotation;
    for (size_t i = 0, chosen = 0; i < annotation->lines.count && chosen < HOTTEST_LINES; i++) {
        uint32_t account = rows->lines[order[i]].account;
        if (!annotation_heat(annotation, account) ||
            (chosen && !annotation_reaches(annotation, account, rows->page->options->min_percent)))
            continue;
        rows->is_shown[order[i]] = !only_passes_on(rows, order[i]);
        chosen += rows->is_shown[order[i]];
    }
}

static void choose_all(struct line_table *rows)
{
    const struct annotation *annotation = rows->page->annotation;
    for (size_t i = 0; i < annotation->lines.count; i++)
        rows->is_shown[i] =
            rows->lines[i].caller == NO_ID || annotation_reaches(annotation, rows->lines[i].account,
                                                                 rows->page->options->min_percent);
}

static void add_line(const struct line_table *rows, const struct line *line, unsigned depth)
{
    const struct page *page = rows->page;
    g_autofree char *location = page_location(page, line), *text = page_source(page, line);
    if (!text && line->account == NO_ID)
        return;
    page_add_weights(page, rows->table, line->account);
    table_add(rows->table, "%*s%s", 2 * MIN(depth, DEEPEST_INDENT), "", location);
    table_style(rows->table, STYLE_DIM);
    if (text && (depth || !page->options->only_lines))
        g_strchug(text);
    if (line->caller == NO_ID)
        table_add(rows->table, "%s", text ?: "");
    else
        table_add(rows->table, "%s%s[%s]", text ?: "", text ? "  " : "", line->function);
    if (line->account != NO_ID)
        table_style(rows->table, page_style(page, line->account));
}

static void fill_gap(const struct line_table *rows, const struct line *above,
                     const struct line *below)
{
    if (above->file != below->file || below->number - above->number > LONGEST_GAP + 1)
        return;
    for (uint32_t number = above->number + 1; number && number < below->number; number++)
        add_line(rows, &(struct line){NO_ID, above->file, number, .account = NO_ID}, 0);
}

// Recursion is as deep as the inlining, which the symbolizer bounds.
static void add_callees(const struct line_table *rows, uint32_t caller, unsigned depth)
{
    for (uint32_t id = rows->first_callee[caller]; id != NO_ID; id = rows->next[id]) {
        if (rows->is_shown[id])
            add_line(rows, &rows->lines[id], depth);
        add_callees(rows, id, depth + rows->is_shown[id]);
        if (!depth && rows->page->options->only_lines && rows->next[id] != NO_ID)
            fill_gap(rows, &rows->lines[id], &rows->lines[rows->next[id]]);
    }
}

struct table *page_lines(const struct page *page)
{
    const struct annotation *annotation = page->annotation;
    size_t count = annotation->lines.count;
    bool has_any = false;
    VEC_FOREACH(line, &annotation->lines)
        has_any |= line->file != NO_ID;
    if (!has_any)
        return NULL;

    g_autofree uint32_t *order = g_new(uint32_t, count), *next = g_new(uint32_t, count);
    g_autofree uint32_t *first_callee = g_new(uint32_t, count + 1);
    g_autofree bool *is_shown = g_new0(bool, count);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order,
            page->options->only_lines ? compare_by_place : compare_by_heat, (void *)annotation);
    memset(first_callee, 0xff, (count + 1) * sizeof *first_callee);
    for (size_t i = count; i-- > 0;) {
        uint32_t *first = &first_callee[MIN(annotation->lines.items[order[i]].caller, count)];
        next[order[i]] = *first;
        *first = order[i];
    }

    struct line_table rows = {
        page, page_new_table(page), annotation->lines.items, first_callee, next, is_shown};
    table_add_column(rows.table, page->options->only_lines ? "Line" : "Hottest lines", COLUMN_TEXT);
    table_add_column(rows.table, "Source", COLUMN_TEXT);
    if (page->options->only_lines)
        choose_all(&rows);
    else
        choose_hottest(&rows, order);
    add_callees(&rows, count, 0);
    return rows.table;
}
