// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel's tracepoints, as tracefs describes them. tracefs is never mounted for this.
#pragma once

#include "events/event_spec.h"
#include "events/generic.h"

// Fails, with the remedy, unless this user can read tracefs.
MUST_CHECK struct error *tracepoint_check_access(void);
// Appends the tracepoints that "system:name" matches, with the shell's wildcards.
void tracepoint_expand(const char *pattern, struct event_list *list);
void tracepoint_list(event_visitor *visit, void *context);
// perf's TRACING_DATA for the list's tracepoints, or NULL if it has none.
GBytes *tracepoint_describe(const struct event_list *list);
