// SPDX-License-Identifier: LGPL-3.0-or-later
// Asks the tables that describe code, in order.
#pragma once

#include "unwind/tables/source.h"

// The answer of the first table that has the address. TABLE_DAMAGED means that none has it, but one
// may have had it.
enum table_result tables_find_rule(const struct table_query *query, struct rule *rule);

// The range of the function at `address`, if a table describes it.
bool tables_find_function(struct unspool_module *module, uint64_t address, uint64_t *start,
                          uint64_t *end);
// For an address that none describes: where the next function that one does begins, or UINT64_MAX.
uint64_t tables_next_function(struct unspool_module *module, uint64_t address);
