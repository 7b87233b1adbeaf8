// SPDX-License-Identifier: LGPL-3.0-or-later
// What the instructions of an x86 file say about its frames, for code that has no unwind tables.
// All addresses are link-time addresses.
#pragma once

#include "unwind/rule.h"

struct analysis;

// NULL for an architecture other than x86-64 and x86. `elf` is read only here, though it must
// outlive the result, which any thread may then use.
struct analysis *analysis_open(struct Elf *elf, enum unspool_arch arch);
void analysis_close(struct analysis *analysis);

// `address` is an interrupted instruction, or a return address itself, not less one. Declines
// rather than guess.
bool analysis_find_rule(const struct analysis *analysis, uint64_t address, bool is_return_address,
                        struct rule *rule);

bool analysis_follows_call(const struct analysis *analysis, uint64_t return_address);
// The callee, if the call before `return_address` is a direct one.
bool analysis_call_target(const struct analysis *analysis, uint64_t return_address,
                          uint64_t *target);
// Where the straight-line code that starts at `entry` ends: after its first jump or halt, or at the
// target of one of its own calls.
uint64_t analysis_entry_end(const struct analysis *analysis, uint64_t entry);
// Whether at most `max_instructions`, with no call or return among them, lead from `from` to `to`.
bool analysis_runs_to(const struct analysis *analysis, uint64_t from, uint64_t to,
                      unsigned max_instructions);
