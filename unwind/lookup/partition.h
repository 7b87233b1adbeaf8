// SPDX-License-Identifier: LGPL-3.0-or-later
// Divides code that no table describes into functions. Where the evidence leaves a doubt it cuts,
// since two parts of one function mislead less than one range for two functions.
#pragma once

#include "survey.h"

struct piece;

// Of a stretch of the survey's window, across whose ends no function reaches.
struct partition {
    uint64_t start, end;
    uint64_t base; // of the window
    struct piece *pieces;
    size_t count;
};

// Divides the stretch around `address`. It has no pieces if memory is short.
struct partition partition_around(struct unspool_module *module, const struct survey *survey,
                                  uint64_t address);
void partition_clear(struct partition *partition);

bool partition_find(const struct partition *partition, uint64_t address, uint64_t *start,
                    uint64_t *end);
