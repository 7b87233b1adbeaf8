// SPDX-License-Identifier: LGPL-3.0-or-later
// A source of rules: one kind of table that describes code. tables.c lists them.
#pragma once

#include "unwind/module/module.h"
#include "unwind/tables/result.h"

// The code that a rule is sought for. It has either a module or an ORC entry.
struct table_query {
    struct unspool_module *module;
    uint64_t address; // a link-time address in the module, ready for lookup
    uint64_t orc_entry;
    struct routine *function; // optional; CFI says there what range it found the rule in
};

// `rule` is zeroed, and stays so unless the result is TABLE_FOUND.
typedef enum table_result table_source(const struct table_query *query, struct rule *rule);
