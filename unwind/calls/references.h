// SPDX-License-Identifier: LGPL-3.0-or-later
// An index of the addresses that a file takes, and of its far jumps. It holds too much rather than
// too little, so what it lacks is not there. Addresses are link-time ones.
#pragma once

#include "unwind/module/module.h"

struct references;

// Whether the file exports the address or has it in its data. That takes far less than the index to
// find out, and holds for most functions that are called through pointers.
bool module_has_pointer_to(struct unspool_module *module, uint64_t address);
// Made on first need, by one pass over the file. NULL if the file's references cannot all be found,
// or if it is so large that the pass would take longer than the rest of a short read.
const struct references *module_references(struct unspool_module *module);
// The first address in the range to which a pointer may lead, or else its end.
uint64_t references_next_taken(const struct references *references, struct routine range);
// Visits all that may be a jump into the range, and a few jumps twice.
void module_find_jumps_into(struct unspool_module *module, const struct references *references,
                            struct routine range, void (*visit)(void *context, struct xref jump),
                            void *context);
