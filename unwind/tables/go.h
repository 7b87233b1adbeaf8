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
    const uint8_t *header;
    uint64_t address; // of the header
    struct cursor functions, names, values, units, files;
    uint64_t function_count;
    uint64_t text_start;
    uint8_t instruction_unit, word_size;
    uint8_t flags_offset;        // within a function's record
    bool has_long_inlined_calls; // as before Go 1.20
};

struct go_function {
    uint64_t start, end;
    const char *name;
    struct cursor record;
};

// 0 if it lies beyond the end.
static inline uint32_t go_u32_at(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor_u32(&cursor);
}

// False unless the file is a Go program with a table in a form that we know.
bool go_table_open(struct go_table *go, struct Elf *elf);
// False unless `section` holds, somewhere, a table in a form that we know.
bool go_table_read(struct go_table *go, struct region section, struct region module_data);
// By its number, in order of address.
bool go_table_function(const struct go_table *go, uint64_t index, struct go_function *function);
// These return false if the table lacks the address.
bool go_table_function_at(const struct go_table *go, uint64_t address,
                          struct go_function *function);
// From one of the function's tables, which `offset` names. A negative value counts as none.
bool go_table_value(const struct go_table *go, const struct go_function *function, uint32_t offset,
                    uint64_t address, uint32_t *value);
bool go_table_frame_size(const struct go_table *go, const struct go_function *function,
                         uint64_t address, uint32_t *size);
// `code` is what lies around the address.
bool go_table_find_rule(const struct go_table *go, const struct arch *arch, const struct code *code,
                        uint64_t address, struct rule *rule);
