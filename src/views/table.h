// SPDX-License-Identifier: GPL-3.0-or-later
// Rows and columns, for people or as CSV. Cells are added from left to right, row after row.
#pragma once

#include "base/guard.h"

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

enum column_kind {
    COLUMN_TEXT,   // on the left; the widest are cut until the table fits the terminal
    COLUMN_NUMBER, // on the right, and never cut
    COLUMN_SPARE,  // a number that is left out if the terminal is too narrow for the table
};

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_GREEN,
    STYLE_YELLOW,
};

// The ways in which a command can print its table.
enum table_format {
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_JSON,
};

struct table;

struct table *table_new(void);
void table_free(struct table *table);
DEFINE_OWNED(table)

// All columns come before the first cell. Titles and cells are copied, and may hold any bytes.
void table_add_column(struct table *table, const char *title, enum column_kind kind);
// Puts a heading over the columns from the next one up to the next heading. NULL is for none.
// In CSV it stands in front of each of their titles.
void table_add_heading(struct table *table, const char *heading);
void table_add(struct table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
// "1,234,567", without the commas in CSV.
void table_add_count(struct table *table, uint64_t count);
// "12.3%"
void table_add_share(struct table *table, uint64_t part, uint64_t whole);
// Styles the last cell, on a terminal and without NO_COLOR.
void table_style(struct table *table, enum style style);

void table_print(const struct table *table, FILE *stream);
// Text that a spreadsheet would take for a formula gets an apostrophe in front.
void table_print_csv(const struct table *table, FILE *stream);
