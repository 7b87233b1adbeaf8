// SPDX-License-Identifier: GPL-3.0-or-later
// Names generated code. Which function lies at an address may change with time.
#pragma once

#include "symbols/arena.h"
#include "symbols/jit/files.h"
#include "symbols/symbols.h"

struct jit_names;

// Borrows the arguments.
struct jit_names *jit_names_new(const struct recording *recording,
                                const struct symbols_options *options, struct arena *arena);
void jit_names_free(struct jit_names *names);

// Takes every record that tells of a process, in order.
void jit_names_observe(struct jit_names *names, const struct process *process,
                       const struct record *record);

// Numbers the spots that samples hit: one address, while one function lies there. Times must rise.
uint32_t jit_names_spot(struct jit_names *names, const struct process *process, uint64_t address,
                        uint64_t time);

struct jit_query {
    uint64_t spot;
    struct resolution *result;
};

typedef VEC(struct jit_query) jit_queries;

// Returns a warning, or NULL.
const char *jit_names_resolve(struct jit_names *names, jit_queries *wanted);
// False if no file had a name for it yet.
bool jit_resolution_is_named(const struct resolution *resolution);

// Calls `visit` for each process whose files may hold the name of a spot.
void jit_names_visit(const struct jit_names *names,
                     void (*visit)(void *context, const struct jit_source *source,
                                   uint64_t end_time),
                     void *context);
