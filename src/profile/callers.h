// SPDX-License-Identifier: GPL-3.0-or-later
// The calls above and beneath a function. Each sample counts once, at the function's innermost
// call, so the root's weights are those of the function's row in a report.
#pragma once

#include "profile/call_tree.h"

struct callers_query {
    const char *name;    // for the root
    const bool *matches; // by function
    bool by_site;        // tell calls from different places in one function apart
};

// Both trees have columns. Direct recursion shows as one call.
struct call_tree *callers_of(const struct profile *profile, uint32_t event,
                             const struct callers_query *query);
struct call_tree *callees_of(const struct profile *profile, uint32_t event,
                             const struct callers_query *query);
