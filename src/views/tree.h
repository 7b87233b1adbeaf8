// SPDX-License-Identifier: GPL-3.0-or-later
// A call tree that has columns, as a table. Shares are of the root's total.
#pragma once

#include "profile/call_tree.h"
#include "views/table.h"

struct tree_options {
    double min_percent;
    enum table_format format;
    const char *root_files; // the root may stand for functions of several
};

void tree_print(const struct profile *profile, uint32_t event, const struct call_tree *tree,
                const struct tree_options *options, FILE *stream);
