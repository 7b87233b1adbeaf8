// SPDX-License-Identifier: LGPL-3.0-or-later
// The Go runtime describes its own code in a table, .gopclntab, which stripping leaves in place.
// Unlike its .debug_frame, it also says where a stack begins and which functions change stacks.
#pragma once

#include "unwind/tables/source.h"

table_source go_find_rule;
bool go_find_function(struct unspool_module *module, uint64_t address, uint64_t *start,
                      uint64_t *end);
// Where the first function begins, or 0.
uint64_t go_text_start(struct unspool_module *module);

// The rest is the table apart from a module.

struct go_table {
    struct cursor functions, names, values;
    uint64_t function_count;
    uint64_t text_start;
    uint8_t instruction_unit;
    uint8_t flags_offset; // within a function's record
};

// False unless `section` holds, somewhere, a table in a form that we know.
bool go_table_read(struct go_table *go, struct region section, struct region module_data);
// These return false if the table lacks the address.
bool go_table_find_function(const struct go_table *go, uint64_t address, uint64_t *start,
                            uint64_t *end);
bool go_table_find_rule(const struct go_table *go, const struct arch *arch, uint64_t address,
                        struct rule *rule);
