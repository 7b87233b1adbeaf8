// SPDX-License-Identifier: LGPL-3.0-or-later
// Divides code that no table describes into functions. Where the evidence leaves a doubt it cuts,
// since two parts of one function mislead less than one range for two functions.
#pragma once

#include "unwind/module/layout.h"
#include "unwind/module/module.h"

struct piece;

struct partition {
    uint64_t base;
    struct piece *pieces;
    size_t count;
};

// It is empty if memory is short.
struct partition partition_of(struct unspool_module *module, const struct layout *layout,
                              const struct code *window, uint64_t reach);
void partition_clear(struct partition *partition);

bool partition_find(const struct partition *partition, uint64_t address, uint64_t *start,
                    uint64_t *end);
