// SPDX-License-Identifier: GPL-3.0-or-later
// Names generated code. Which function lies at an address may change with time.
#pragma once

#include "symbols/arena.h"
#include "symbols/jit/processes.h"
#include "symbols/symbols.h"

struct jit_names;

// Borrows the arguments.
struct jit_names *jit_names_new(const struct recording *recording,
                                const struct symbols_options *options, struct arena *arena);
void jit_names_free(struct jit_names *names);

// Numbers the spots that samples hit: one address, while one function lies there. Times must rise.
uint32_t jit_names_spot(struct jit_names *names, const struct jit_process *process,
                        uint64_t address, uint64_t time);
// Names all spots, and returns a warning or NULL.
const char *jit_names_resolve(struct jit_names *names);
struct resolution jit_names_resolution(const struct jit_names *names, uint32_t spot);
// Calls `visit` for each process whose files may hold the name of a spot.
void jit_names_visit(const struct jit_names *names,
                     void (*visit)(void *context, const struct jit_process *process),
                     void *context);
