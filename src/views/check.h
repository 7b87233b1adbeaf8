// SPDX-License-Identifier: GPL-3.0-or-later
// How far a recording's stacks can be trusted. Both views list at most `limit` rows, unless that is
// zero.
#pragma once

#include "profile/cross_check.h"
#include "views/table.h"

// How many stacks are whole, where and why the others end, and how the frames were found.
void check_print(const struct profile *profile, uint32_t event, size_t limit,
                 enum table_format format, FILE *stream);
// The samples on which two unwinders differ.
void cross_check_print(const struct cross_check *check, size_t limit, enum table_format format,
                       FILE *stream);

static inline size_t check_rows_shown(size_t rows, size_t limit)
{
    return limit ? MIN(rows, limit) : rows;
}
void check_print_omission(size_t rows, size_t limit, FILE *stream);
