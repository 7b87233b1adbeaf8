// SPDX-License-Identifier: GPL-3.0-or-later
// What the tables of an annotation's text share.
#pragma once

#include "views/annotate.h"
#include "views/event_columns.h"

struct page {
    const struct annotation *annotation;
    const struct annotate_options *options;
    // Self and total weights are shares of different wholes. Either may be NULL.
    struct event_columns *columns[2];
    struct row_weight *nothing;
};

// A table that has the columns of the weights so far.
struct table *page_new_table(const struct page *page);
// Begins a row with an account's weights, or with empty cells for NO_ID.
void page_add_weights(const struct page *page, struct table *table, uint32_t account);
// For a line or an instruction with this weight.
enum style page_style(const struct page *page, uint32_t account);
// A new string: the line's text, or NULL.
char *page_source(const struct page *page, const struct line *line);
// A new string: "file.c:12", or "(no line)".
char *page_location(const struct page *page, const struct line *line);

// The hottest few lines, or all in their order for `only_lines`. NULL if none is known.
struct table *page_lines(const struct page *page);
// NULL if none has any weight.
struct table *page_hottest_instructions(const struct page *page);
// Sets `*shown` to the number of its instructions.
struct table *page_code(const struct page *page, size_t *shown);
