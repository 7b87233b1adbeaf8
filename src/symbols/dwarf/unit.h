// SPDX-License-Identifier: GPL-3.0-or-later
// Finds the inlined calls and the lines at some addresses of one unit, in one walk for all of them.
#pragma once

#include "symbols/dwarf/file.h"
#include "symbols/dwarf/lines.h"
#include "symbols/dwarf/names.h"
#include "symbols/object.h"

struct hit {
    uint64_t address;
    struct query *query;
    uint32_t scope;      // the innermost found so far, at first NO_ID
    bool is_undescribed; // the one description of its code is a twin's
    // The row of the line program that fits best so far, and how well; 0 before the first.
    uint32_t file, line, fit;
};

typedef VEC(struct hit) hits;

struct unit_context {
    const struct dwarf_file *file;
    struct dwarf_names *names;
    const struct symbols_options *options;
    struct arena *arena;
};

// `entries` is `unit`, or its other half in a .dwo file. Hits are in order of address.
// Returns false if it met damage.
bool dwarf_unit_resolve(const struct unit_context *context, Dwarf_Die *unit, Dwarf_Die *entries,
                        hits *wanted);

enum {
    FIT_POOR = 1
};

// Folded functions have a sequence of rows each, at one address. A function's own begins at its
// declaration, or soon after. This is the higher, the likelier the row is to be the function's.
uint32_t dwarf_sequence_fit(Dwarf_Die *function, const struct line_row *row);
