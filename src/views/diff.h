// SPDX-License-Identifier: GPL-3.0-or-later
// A comparison of runs, as a table or a picture.
#pragma once

#include "profile/comparison.h"
#include "views/numbers.h"
#include "views/table.h"

void diff_print(const struct comparison *comparison, enum table_format format, double min_percent,
                FILE *stream);
// For two runs: a flame graph, red where weight grew and blue where it shrank.
void diff_flame_print(const struct comparison *comparison, FILE *stream);
// For more: the weights of the heaviest functions, run by run.
void diff_chart_print(const struct comparison *comparison, FILE *stream);

// "+12.5%", or "new" or "gone".
struct number_text diff_format_ratio(uint64_t before, uint64_t after);
