// SPDX-License-Identifier: GPL-3.0-or-later
// The options of the commands that print tables of weights.
#pragma once

#include "cli/reading.h"
#include "views/table.h"

struct listing {
    struct reading *reading;
    enum table_format format;
    double min_percent; // unless it is given: 0.5 for text, and 0 for programs
};

// A child parser with --json, --min-percent and the reading options. Its input is a
// `struct listing` with only `reading` set.
extern const struct argp listing_argp;
extern const struct argp comparing_argp; // the same without -i

// Ends the program with a usage message if another format was asked for.
void listing_set_format(struct listing *listing, enum table_format format,
                        struct argp_state *state);

// Ends the program with a usage message unless `text` is a number from 0 to 100.
double listing_parse_percent(const char *text, struct argp_state *state);
