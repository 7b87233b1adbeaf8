// SPDX-License-Identifier: LGPL-3.0-or-later
// The Go runtime describes its own code in a table, .gopclntab, which stripping leaves in place.
// Unlike its .debug_frame, it also says where a stack begins and which functions change stacks.
#pragma once

#include "unwind/arch/arch.h"

struct go_table {
    struct cursor functions, names, values; // all empty unless this is a Go program
    uint64_t function_count;
    uint64_t text_start;
    uint8_t instruction_unit;
    uint8_t flags_offset; // within a function's record
};

// Leaves `go` as it is unless `section` holds, somewhere, a table in a form that we know.
void go_table_read(struct go_table *go, struct region section, struct region module_data);
// These return false if the table lacks the address.
bool go_find_function(const struct go_table *go, uint64_t address, uint64_t *start, uint64_t *end);
bool go_find_rule(const struct go_table *go, const struct arch *arch, uint64_t address,
                  struct rule *rule);
