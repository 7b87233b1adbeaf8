// SPDX-License-Identifier: LGPL-3.0-or-later
// Runs instruction analysis on a module's code, and keeps what it works out on the way for all
// walkers.
#pragma once

#include "unwind/module/module.h"

// `find_entry` is as in struct function_starts. Without an answer, the rule is RULE_UNKNOWN.
void module_run_analysis(struct unspool_module *module, struct pc pc,
                         bool (*find_entry)(void *module, uint64_t address, uint64_t *start),
                         struct rule *rule);
