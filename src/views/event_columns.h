// SPDX-License-Identifier: GPL-3.0-or-later
// The columns of a table that shows several events side by side, and those of their ratios.
// Every array of weights has an item for each of the profile's shown events.
#pragma once

#include "profile/profile.h"
#include "views/json.h"
#include "views/table.h"

// What each event can show, in the order of the columns.
enum event_field {
    FIELD_SELF_SHARE = 1 << 0,
    FIELD_TOTAL_SHARE = 1 << 1,
    FIELD_SELF = 1 << 2,
    FIELD_TOTAL = 1 << 3,
};

struct event_columns_options {
    unsigned fields;       // a set of enum event_field
    bool ratios_of_totals; // and not of the self weights
    bool hides_zeros;      // their cells stay empty
    enum table_format format;
    const uint64_t *wholes; // what the shares are of; NULL for each event's weight. It is borrowed.
};

struct event_columns;

// `event` is the first.
struct event_columns *event_columns_new(const struct profile *profile, uint32_t event,
                                        const struct event_columns_options *options);
void event_columns_free(struct event_columns *columns);
DEFINE_OWNED(event_columns)

void event_columns_add_titles(const struct event_columns *columns, struct table *table);
void event_columns_add_cells(struct event_columns *columns, struct table *table,
                             const struct row_weight *weights);
// Explains the ratios, under the table.
void event_columns_print_legend(const struct event_columns *columns, FILE *stream);

// Each gives its object an "events", by name. A row also gets "ratios".
void event_columns_describe_row(const struct event_columns *columns, json_t *row,
                                const struct row_weight *weights);
void event_columns_describe(const struct event_columns *columns, json_t *document);
// The same for a row, which also gets the first event's weights and samples as keys of its own.
void event_columns_weigh_row(const struct event_columns *columns, json_t *row,
                             const struct row_weight *weights);

// Whether the row has at least this share of some event's total.
bool event_columns_reach(const struct event_columns *columns, const struct row_weight *weights,
                         double min_percent);
