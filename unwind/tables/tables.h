// SPDX-License-Identifier: LGPL-3.0-or-later
// Asks the tables that describe code, in order.
#pragma once

#include "unwind/tables/source.h"

// The answer of the first table that has the address. TABLE_DAMAGED means that none has it, but one
// may have had it.
enum table_result tables_find_rule(const struct table_query *query, struct rule *rule);
