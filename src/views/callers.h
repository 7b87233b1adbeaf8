// SPDX-License-Identifier: GPL-3.0-or-later
// The callers or the callees of a function: what the name stands for, and then the tree.
#pragma once

#include "profile/callers.h"
#include "views/table.h"

struct callers_options {
    bool is_callers;
    double min_percent;
    enum table_format format;
};

// Some sample of the event must hold a function that the query matches.
void callers_print(const struct profile *profile, uint32_t event, const struct callers_query *query,
                   const struct callers_options *options, FILE *stream);
